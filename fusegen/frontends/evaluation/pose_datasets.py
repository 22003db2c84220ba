"""What mmpose's data sets do to a box before the pipeline sees it."""

from dataclasses import dataclass

from fusegen.frontends.datasets import Dataset

# Their annotations hold a centre and a scale, in either generation.
_CENTRE_AND_SCALE = ("Mpii", "WFLW", "AFLW", "Face300", "Mesh")
# These take the whole image as the box.
_WHOLE_IMAGE = ("FreiHandDataset", "AnimalFlyDataset", "AnimalLocustDataset", "AnimalZebraDataset")
_DEFAULT_MARGIN = 1.25
_MARGINS = {
    **dict.fromkeys(_WHOLE_IMAGE, 0.8),
    "AnimalATRWDataset": 1.0,
    "InterHand2DDataset": 1.5,
    "PanopticDataset": 1.76,
}
_WITH_DEFAULT_MARGIN = {
    *(f"Animal{name}Dataset" for name in ("AP10K", "Horse10", "Macaque", "Pose")),
    *(f"Face{name}Dataset" for name in ("300W", "AFLW", "COFW", "CocoWholeBody", "WFLW")),
    *(f"TopDown{name}Dataset" for name in ("Aic", "Coco", "CocoWholeBody", "CrowdPose", "H36M")),
    *(f"TopDown{name}Dataset" for name in ("Halpe", "Jhmdb", "Mhp", "Mpii", "OCHuman")),
    *(f"TopDown{name}Dataset" for name in ("PoseTrack18", "PoseTrack18Video")),
    *(f"{name}Dataset" for name in ("DeepFashion", "HandCocoWholeBody", "InterHand3D")),
    *("OneHand10KDataset", "Rhd2DDataset"),
}


@dataclass(frozen=True)
class Margin:
    factor: float
    assumption: str


def has_centre_and_scale(dataset: Dataset) -> bool:
    return any(name in dataset.name for name in _CENTRE_AND_SCALE)


def margin_before_0_26(dataset: Dataset) -> Margin | None:
    """Return the margin that the data set adds, as it did until a transform took that over.

    MPII-TRB and the mesh data sets pass on their annotations' scale, and add none.
    """
    name = dataset.name
    if name == "TopDownMpiiTrbDataset" or name.startswith("Mesh"):
        return None
    factor = _MARGINS.get(name, _DEFAULT_MARGIN)
    if name == "InterHand3DDataset" and not dataset.settings.get("use_gt_root_depth", True):
        factor = 1.0  # RootNet's boxes have their margin already.
    text = "There is no TopDownGetBboxCenterScale, so the data set adds the box's margin. "
    if name in _WHOLE_IMAGE:
        return Margin(factor, f"{text}{name} takes {factor:g} of the whole image: pass no box.")
    if name in _MARGINS or name in _WITH_DEFAULT_MARGIN:
        return Margin(factor, f"{text}The kernel enlarges it {factor:g} times, as {name} does.")
    return Margin(
        factor,
        f"{text}fusegen does not know {name or 'the data set'}, and takes mmpose's default of "
        f"{factor:g}. For another, add that step with its padding.",
    )
