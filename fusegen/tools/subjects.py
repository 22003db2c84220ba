"""The one place where the tools tell images from point clouds."""

from fusegen.errors import assert_never, blaming
from fusegen.lidar.tools.subject import CloudSubject
from fusegen.resolve import CloudJob, ImageJob, Job, changed_fields, refuse_options
from fusegen.tools.images import ImageSubject
from fusegen.tools.subject import CLOUD_INPUTS, IMAGE_INPUTS, Inputs, Subject


def subject_of(job: Job, inputs: Inputs) -> Subject:
    with blaming(job.model.path):
        match job:
            case ImageJob():
                refuse_options("images", changed_fields(inputs, CLOUD_INPUTS))
                return ImageSubject(job, inputs)
            case CloudJob():
                refuse_options("a point cloud", changed_fields(inputs, IMAGE_INPUTS))
                return CloudSubject(job, inputs)
            case _:
                assert_never(job)
