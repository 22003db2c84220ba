"""Classes that widely copied projects add to the codebases."""

from dataclasses import dataclass

from fusegen.errors import SourceError
from fusegen.frontends.evaluation import images, legacy_resize, mmcv, mmdet
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, NoOp, Transform
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Filter


@dataclass(frozen=True)
class Known:
    project: str
    packages: tuple[str, ...]
    """Where the project defines it. A class of this name in another package is another class."""
    transform: Transform


def find(table: str, name: str, package: str | None) -> Known | None:
    """Return the class, if `package` is one of its own or is not known."""
    known = _TABLES[table].get(name)
    return known if known and package in (None, *known.packages) else None


def _aligned_resize(args: Arguments, builder: Builder) -> None:
    """mmseg's Resize, and then a second one up to a multiple."""
    divisor = args.integer("size_divisor", 32)
    legacy_resize.mmseg_resize(args, builder)
    if args.flag("keep_ratio", True):
        images.resize_to_multiple(builder, divisor, Filter.BILINEAR)
    elif builder.bounds.fixed and not builder.bounds.is_multiple_of(divisor):
        raise SourceError(f"{args.name}: the scale must be a multiple of {divisor}")


def _pad_short_side(args: Arguments, builder: Builder) -> None:
    args.skip("seg_pad_val")
    fill, side = (
        images.fill_of(args, builder, "pad_val", spreads_integers=False),
        args.integer("size"),
    )
    images.pad_to(builder, Size(side, side), fill)


def _of(project: str, packages: str, **transforms: Transform) -> dict[str, Known]:
    return {name: Known(project, tuple(packages.split()), t) for name, t in transforms.items()}


_TEXT = NoOp("The model also takes text.")
_TABLES = {
    "V1": {
        **_of("SegFormer", "", AlignedResize=_aligned_resize),
        **_of("PVT", "align_resize", AlignResize=_aligned_resize),
        **_of("BEiT", "mmcv_custom mmseg_custom", SETR_Resize=legacy_resize.setr_resize),
        **_of("ViT-Adapter", "mmseg_custom", PadShortSide=_pad_short_side, ToMask=NoOp()),
        **_of("ViT-Adapter", "mmdet_custom", LoadRefer=_TEXT, TokenizeRefer=_TEXT),
        **_of("ViT-Adapter", "mmdet_custom", RandomFlipWithRefer=mmcv.random_flip),
    },
    "V2": {
        **_of("YOLO-World", "yolo_world", LoadText=_TEXT),
        **_of("Sapiens", "", LoadImage=mmcv.load_unless_loaded),
        **_of("Sapiens", "", PackDepthInputs=NoOp(), PackNormalInputs=NoOp()),
        **_of("YOLOX-Pose", "datasets", PoseToDetConverter=NoOp(), PackDetPoseInputs=NoOp()),
    },
    "PREPROCESSORS": _of("YOLO-World", "yolo_world", YOLOWDetDataPreprocessor=mmdet.preprocess),
}
