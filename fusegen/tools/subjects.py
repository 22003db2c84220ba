"""The one place where the tools tell images from point clouds."""

from fusegen.errors import assert_never, blaming
from fusegen.lidar.tools.subject import CloudSubject
from fusegen.options import refuse_options
from fusegen.resolve import CloudJob, ImageJob, Job
from fusegen.tools.images import ImageSubject
from fusegen.tools.subject import CLOUD_INPUTS, IMAGE_INPUTS, Inputs, Subject


def subject_of(job: Job, inputs: Inputs) -> Subject:
    with blaming(job.model.path):
        match job:
            case ImageJob():
                refuse_options("images", _given(inputs, CLOUD_INPUTS))
                return ImageSubject(job, inputs)
            case CloudJob():
                refuse_options("a point cloud", _given(inputs, IMAGE_INPUTS))
                return CloudSubject(job, inputs)
            case _:
                assert_never(job)


def _given(inputs: Inputs, names: tuple[str, ...]) -> dict[str, bool]:
    return {name: getattr(inputs, name) != getattr(Inputs, name) for name in names}
