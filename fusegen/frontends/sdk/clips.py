"""A VideoRecognizer's steps: a Lift, which runs its own on each frame, and then FormatShape."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fusegen.errors import UnsupportedError
from fusegen.frontends import clips
from fusegen.frontends.sdk.state import State
from fusegen.frontends.settings import Settings
from fusegen.ir.formula import FRAMES, HEIGHT, WIDTH
from fusegen.ir.geometry import Size
from fusegen.ir.pipeline import Layout
from fusegen.ir.views import Axis, Dim, view


def several_crops(state: State, settings: Settings) -> dict[str, Any]:
    """Return the pipeline's fields for a ThreeCrop or a TenCrop."""
    steps, fields = clips.CROPS[settings.name](state.steps, Size(*settings.pair("crop_size")))
    for step in steps:
        state.add(step)
    return fields


def format_shape(state: State, after_lift: Sequence[Settings]) -> dict[str, Any]:
    """Return the pipeline's view. FormatShape drops all metadata."""
    if [each.name for each in after_lift] not in (["FormatShape"], ["FormatShape", "Collect"]):
        raise UnsupportedError("fusegen can fuse a Lift only if FormatShape and Collect follow it")
    if not state.is_float or state.layout is Layout.CHW:
        raise UnsupportedError("FormatShape reads each frame as interleaved floats; these are not")
    settings, state.metadata, state.layout = after_lift[0], {}, Layout.CHW
    order = settings.choice("input_format", clips.ORDERS, "")
    if settings.get("input_format") == "NCHW":
        return {"view": view(order, (state.channels, HEIGHT, WIDTH), stacks=True, takes_clips=True)}
    state.assume(
        "The SDK's caller gives the length of a clip, and the export does not hold it. Outside "
        "the SDK, all the frames of a call make one clip."
    )
    row = state.channels, FRAMES, HEIGHT, WIDTH
    stored = view(order, row, stacks=True, takes_clips=True, frame=1)
    one_clip = {Dim.GROUP: Axis(Dim.GROUP, 1), Dim.FRAME: Axis(Dim.FRAME)}
    return {"view": replace(stored, axes=tuple(one_clip.get(a.dim, a) for a in stored.axes))}
