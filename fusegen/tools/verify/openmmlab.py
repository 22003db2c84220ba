"""A config's own transforms, run by mmcv and by its codebase's package, as a reference.

This checks fusegen's reading of the config too, which the other references take on trust.
"""

import importlib
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import Generation, identify, split_type
from fusegen.errors import InputError, ToolError, UnsupportedError
from fusegen.frontends import datasets, wrappers
from fusegen.frontends.evaluation import preprocessors
from fusegen.frontends.evaluation.arguments import Arguments
from fusegen.frontends.evaluation.builder import Builder, NoOp
from fusegen.frontends.evaluation.codebases import Registry
from fusegen.ir.formats import PixelFormat
from fusegen.ir.geometry import checked_box
from fusegen.ir.pipeline import Color, Pipeline
from fusegen.ir.views import Dim
from fusegen.reference import opencv_pillow, padding
from fusegen.reference.encoding import store
from fusegen.reference.opencv_pillow import import_extra
from fusegen.reference.pixels import Pixels
from fusegen.reference.walker import Operations, walk
from fusegen.resolve import ImageJob
from fusegen.tools.cases import Case
from fusegen.tools.items import Items
from fusegen.tools.subject import Reference
from fusegen.tools.verify.references import (
    Answer,
    each_frame,
    joined,
    libraries_in,
    loaded,
)

_INSTALL = 'pip install "mmcv-lite>=2.1,<2.2" opencv-python==4.10.0.84 "pillow<13"'
_Stage = Callable[[Any], Any]


def in_mmcv(job: ImageJob) -> Reference:
    config, pipeline, export = job.model, job.program.pipeline, job.options.export
    is_refitted = export.input_shape or export.static or job.pipeline.is_float > pipeline.is_float
    if job.match != "eval" or is_refitted or not isinstance(config, ModelConfig):
        raise UnsupportedError(
            "mmcv gives only a config's evaluated tensor: not the SDK's, a static shape or the "
            "pixels before normalisation; use --reference libraries",
            config.path,
        )
    identity = identify(config.values)
    if identity.generation is not Generation.V2:
        raise UnsupportedError(
            "this config needs mmcv 1.x, which cannot be installed beside mmengine's mmcv 2; "
            "use --reference libraries",
            config.path,
        )
    words = f"mmcv {import_extra('mmcv', _INSTALL).__version__} on {libraries_in(pipeline)}"
    # The codebases log to stdout, which may be taken by --json.
    with redirect_stdout(sys.stderr):
        chain = (_ClipChain if pipeline.takes_clips else _Chain)(
            config, identity.codebase, pipeline
        )

    def run(cases: Sequence[Case]) -> Answer:
        tensors = list(map(chain.run, cases))
        if pipeline.takes_clips:
            return Answer(store(job.program, np.stack(tensors)), {})
        return Answer(joined(job.program, tensors), {})

    return Reference(words, run, (*chain.caveats, *opencv_pillow.caveats(pipeline)))


class _Chain:
    def __init__(self, config: ModelConfig, codebase: str, pipeline: Pipeline) -> None:
        self.caveats: list[str] = []
        self._config, self._codebase, self._pipeline = config, codebase, pipeline
        self._rules = Registry(codebase, Generation.V2)
        self._dataset = datasets.find(config.values, Generation.V2)[0]
        self._from_mmcv: dict[tuple[str, str], list[str]] = {}
        no_ops = [t for t in self._dataset.transforms if self._is_no_op(t)]
        self._transforms = [self._transform(t) for t in self._dataset.transforms if t not in no_ops]
        self.caveats += [
            f"{scope}'s {', '.join(names)} cannot be built ({why}), so mmcv's ran instead"
            for (scope, why), names in self._from_mmcv.items()
        ]
        if no_ops:
            names = ", ".join(transform["type"] for transform in no_ops)
            self.caveats.append(f"not run, since they leave the pixels as they are: {names}")
        model = wrappers.unwrap(config)
        self._preprocess = self._preprocessor(preprocessors.settings_of(model, codebase))

    def _is_no_op(self, settings: Mapping[str, Any]) -> bool:
        is_no_op = isinstance(self._rules.transform(Arguments(settings)), NoOp)
        return is_no_op or datasets.type_of(settings).startswith("Pack")

    def _transform(self, settings: Mapping[str, Any]) -> _Stage:
        name = datasets.type_of(settings)
        scope = split_type(str(settings["type"]))[0] or self._codebase
        try:
            return _build(scope, "TRANSFORMS", settings)
        except Exception as error:
            why = f"{type(error).__name__}: {error}"
        try:
            if self._pipeline.takes_clips:
                raise TypeError("mmcv's transforms take one image")
            transform: _Stage = getattr(importlib.import_module("mmcv.transforms"), name)(
                **{key: value for key, value in _as_config(settings).items() if key != "type"}
            )
        except Exception:
            raise ToolError(
                f"{scope}'s {name} cannot be built ({why}), and mmcv has none like it; "
                f"install {scope} with all that it needs, or use --reference libraries",
                self._config.path,
            ) from None
        self._from_mmcv.setdefault((scope, why), []).append(name)
        return transform

    def _preprocessor(self, settings: Mapping[str, Any]) -> _Stage:
        """Return a function from what the transforms leave to its tensor."""
        try:
            module = _build(self._codebase, "MODELS", settings)
        except Exception as error:
            self.caveats.append(
                f"{settings['type']} cannot be built ({type(error).__name__}: {error}), so "
                "fusegen's reading of it ran instead, in NumPy"
            )
            return self._own_preprocessor(settings)
        return partial(self._in_module, module)

    def _in_module(self, module: Any, image: Pixels) -> Any:
        torch = importlib.import_module("torch")
        planes = torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1)))
        sample = importlib.import_module("mmengine.structures").BaseDataElement()
        samples = None if self._codebase == "mmpretrain" else [sample]
        return module({"inputs": [planes], "data_samples": samples})["inputs"][0].numpy()

    def _own_preprocessor(self, settings: Mapping[str, Any]) -> _Stage:
        builder = Builder(self._rules.transform, self._dataset)
        builder.load(self._pipeline.color)
        builder.apply(settings, self._rules.preprocessor)

        def run(image: Pixels) -> Pixels:
            # The image may be float by now, so it comes in as what loading gives.
            operations = Operations(lambda *_: image, _unreached, padding.pad, _unreached)
            blank = np.empty((*image.shape[:2], 4), np.uint8)
            return walk(operations, builder.pipeline(), blank, PixelFormat.BGRA, None)

        return run

    def run(self, case: Case) -> Pixels:
        """The transforms read a lossless file, which holds the image as OpenCV converts it."""
        color = self._pipeline.color
        stored = Color.BGR if color is Color.RGB else color
        decoded = loaded(self._pipeline, stored, case, opencv_pillow.OPERATIONS)
        box = case.box if self._pipeline.uses_box else None
        corners = checked_box(box or (0, 0, *decoded.shape[1::-1]))
        results = {"bbox": np.array([corners], np.float32), "bbox_score": np.ones(1, np.float32)}
        with tempfile.TemporaryDirectory() as folder, opencv_pillow.without_ipp():
            path = _write_losslessly(decoded, Path(folder))
            sample: dict[str, Any] = {"img_path": str(path), **results}
            if not datasets.type_of(self._dataset.transforms[0]).startswith("Load"):
                sample["img"] = decoded[..., ::-1].copy() if color is Color.RGB else decoded
            try:
                for transform in self._transforms:
                    sample = transform(sample)
                result = sample["img"][0] if isinstance(sample["img"], list) else sample["img"]
                tensor: Pixels = self._preprocess(np.atleast_3d(result))
            except Exception as error:  # whatever the codebase raises is its refusal
                raise InputError(f"{type(error).__name__}: {error}".strip()) from None
        return tensor


class _ClipChain(_Chain):
    """mmaction2's, from its decoded frames on. Its last transform stacks them."""

    def _is_no_op(self, settings: Mapping[str, Any]) -> bool:
        name = datasets.type_of(settings)
        return "Sample" in name or name.endswith(("Init", "Decode")) or super()._is_no_op(settings)

    def _preprocessor(self, settings: Mapping[str, Any]) -> _Stage:
        self._stack = self._transforms.pop()
        return super()._preprocessor(settings.get("preprocessors", {}).get("imgs", settings))

    def _in_module(self, module: Any, image: Any) -> Any:
        stacked = importlib.import_module("torch").from_numpy(self._stack(image)["imgs"].copy())
        return module({"inputs": [stacked], "data_samples": None})["inputs"][0].numpy()

    def _own_preprocessor(self, settings: Mapping[str, Any]) -> _Stage:
        each = super()._own_preprocessor(settings)
        return lambda sample: self._stack(
            sample | {"imgs": [each(frame).transpose(1, 2, 0) for frame in sample["imgs"]]}
        )["imgs"]

    def run(self, case: Case) -> Pixels:
        pipeline = self._pipeline
        assert pipeline.view
        # mmaction2 does not check the number of frames, nor that a crop fits.
        Items(pipeline, case.size, case.box, case.frames)
        load = partial(loaded, pipeline, Color.RGB, operations=opencv_pillow.OPERATIONS)
        frames, length = (
            [f.copy() for f in each_frame(load, case)],
            pipeline.view.lengths[Dim.FRAME],
        )
        sample = {"imgs": frames, "img_shape": frames[0].shape[:2], "modality": "RGB"}
        sample |= {"clip_len": length, "num_clips": case.frames // length}
        with opencv_pillow.without_ipp():
            try:
                for transform in self._transforms:
                    sample = transform(sample)
                tensor: Pixels = self._preprocess(sample)
            except Exception as error:  # whatever the codebase raises is its refusal
                raise InputError(f"{type(error).__name__}: {error}".strip()) from None
        return tensor


def _write_losslessly(image: Pixels, folder: Path) -> Path:
    cv2 = opencv_pillow.import_opencv()
    if image.dtype == np.float32:  # By default OpenCV compresses these with loss.
        suffix, settings = ".tiff", [cv2.IMWRITE_TIFF_COMPRESSION, 1]
    else:
        suffix, settings = ".png", [cv2.IMWRITE_PNG_COMPRESSION, 0]
    path = folder / f"image{suffix}"
    path.write_bytes(cv2.imencode(suffix, image, settings)[1].tobytes())
    return path


def _build(scope: str, registry: str, settings: Mapping[str, Any]) -> _Stage:
    table = getattr(importlib.import_module(f"{scope}.registry"), registry)
    with importlib.import_module("mmengine.registry").DefaultScope.overwrite_default_scope(scope):
        built: _Stage = table.build(_as_config(settings))
    return built


def _as_config(value: Any) -> Any:
    """A loaded config has lost its tuples, and the transforms insist on them for sizes."""
    if isinstance(value, Mapping):
        return {key: _as_config(item) for key, item in value.items()}
    if isinstance(value, list):
        is_numbers = value and all(isinstance(item, int | float) for item in value)
        return tuple(value) if is_numbers else list(map(_as_config, value))
    return value


def _unreached(*_: object) -> Pixels:
    raise AssertionError("a data preprocessor neither resizes nor warps")
