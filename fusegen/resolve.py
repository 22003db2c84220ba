"""The one path from a source and its options to the program that a kernel computes.

Each front end is imported where it is used, so that a `load` pays only for its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from fusegen.discover.configs.mmdeploy import run_exporter
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.configs.reader import read_config
from fusegen.discover.entries import locate
from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation, identify
from fusegen.discover.libraries.model import LibraryModel, name_of
from fusegen.discover.overrides import Overrides
from fusegen.discover.sources import LoadedModel, Source, read_source
from fusegen.discover.stamps import Stamp, StampCheck, StampOptions
from fusegen.errors import (
    InputError,
    OptionError,
    SourceError,
    UnsupportedError,
    assert_never,
    blaming,
)
from fusegen.frontends.export import ExportOptions, export, identify_for
from fusegen.frontends.export.options import Frontend
from fusegen.frontends.settings import is_integer
from fusegen.ir.encoding import Program, encode
from fusegen.ir.pipeline import Pipeline

if TYPE_CHECKING:
    from fusegen.lidar.ir import VoxelProgram

Match: TypeAlias = Literal["eval", "sdk"]


@dataclass(frozen=True)
class Options:
    """Everything besides the source that decides a kernel. `fusegen.load` describes each field."""

    match: str | None = None
    input_shape: Sequence[int] | None = None
    static: bool = False
    deploy_cfg: str | PathLike[str] | None = None
    frontend: Frontend = "builtin"
    dtype: str | None = None
    layout: str | None = None
    scale: float | None = None
    zero_point: int = 0
    voxel_output: str | None = None
    voxel_order: str | None = None
    max_voxels: int | None = None
    cfg_options: Mapping[str, Any] | None = None
    aliases: Mapping[str, str | None] | None = None
    backend: str | None = None
    test_size: bool = False
    rect: bool | None = None

    def __post_init__(self) -> None:
        require_choice("match", self.match or "eval", ("eval", "sdk"))
        require_choice("frontend", self.frontend, ("builtin", "mmdeploy"))
        require_choice("backend", self.backend or "pillow", ("torchvision", "pillow"))

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Options":
        """Pick the options out of a function's arguments."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    @cached_property
    def overrides(self) -> Overrides:
        return Overrides.of(self.cfg_options, self.aliases)

    @cached_property
    def export(self) -> ExportOptions:
        """How MMDeploy exports a config. The deploy config is read once for all models."""
        shape = _checked_shape(self.input_shape)
        if self.deploy_cfg is None:
            return ExportOptions(shape, self.static, frontend=self.frontend)
        config = read_config(locate(self.deploy_cfg))
        return ExportOptions.from_deploy_config(
            config, input_shape=shape, static=self.static, frontend=self.frontend
        )


_IMAGE_OPTIONS = "input_shape", "static", "deploy_cfg", "frontend", "layout", "scale", "zero_point"
_LIBRARY_OPTIONS = "backend", "test_size", "rect"
_CLOUD_OPTIONS = "voxel_output", "voxel_order", "max_voxels"


@dataclass(frozen=True)
class _Job:
    model: LoadedModel
    options: Options

    @property
    def title(self) -> str:
        """The config's name, or that of the exported model's folder."""
        path = self.model.path
        if isinstance(self.model, LibraryModel):
            return name_of(path)
        return path.parent.name if isinstance(self.model, ExportedModel) else path.stem

    @property
    def inputs(self) -> tuple[Path, ...]:
        """Every file that was read."""
        deploy = self.options.export.deploy_config
        return (*self.model.inputs, *(deploy.inputs if deploy else ()))

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.model.warnings


@dataclass(frozen=True)
class ImageJob(_Job):
    program: Program
    pipeline: Pipeline
    """As the front end gave it, before `dtype` and `layout` were applied."""
    export: ExportedModel | None
    """The SDK's transforms that it matches, or None if it matches the evaluated tensor."""
    stamp: StampCheck

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (*super().inputs, *self.stamp.inputs)

    @property
    def warnings(self) -> tuple[str, ...]:
        # An export's warnings are about its transforms, which an evaluated kernel replaces.
        own = super().warnings if self.export or not isinstance(self.model, ExportedModel) else ()
        return (*own, *(f"{self.model.path}: {text}" for text in self.stamp.warnings))

    @property
    def match(self) -> Match:
        return "sdk" if self.export else "eval"

    @property
    def notes(self) -> tuple[str, ...]:
        return self.pipeline.notes

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The notes that affect the tensor."""
        return self.pipeline.assumptions

    def report(self) -> dict[str, Any]:
        """Return the keys that every JSON report about this kernel starts with."""
        output = {"dtype": self.program.dtype, "layout": f"N{self.program.pipeline.layout.name}"}
        return {"version": 1, "source": str(self.model.path), "match": self.match, **output}

    def __str__(self) -> str:
        reference = "as the SDK runs it" if self.export else "as evaluated"
        if isinstance(self.model, LibraryModel):
            backend = self.options.backend or self.model.backend
            reference = f"as {self.model.library.value} runs it"
            reference += f" on {backend}" if backend else ""
        return "{}, {}: {dtype} {layout}".format(self.title, reference, **self.report())


@dataclass(frozen=True)
class CloudJob(_Job):
    program: "VoxelProgram"
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()

    def report(self) -> dict[str, Any]:
        program = self.program
        output = {"voxel_output": program.output, "voxel_order": program.order}
        source = {"source": str(self.model.path), "match": "eval"}
        return {"version": 1, **source, "dtype": program.dtype, **output}

    def __str__(self) -> str:
        text = "{}, a point cloud as evaluated: {dtype} {voxel_output}, {voxel_order}"
        return text.format(self.title, **self.report())


Job: TypeAlias = ImageJob | CloudJob


def resolve(source: Source, options: Options | None = None) -> Job:
    """Return the program for a source. The model decides whether it takes images or points."""
    options = options or Options()
    model = read_source(source, options.overrides)
    if isinstance(model, ModelConfig) and _takes_points(model):
        with blaming(model.path, model.inputs):
            return _resolve_cloud(model, options)
    return resolve_image(model, options)


def resolve_image(source: Source, options: Options | None = None) -> ImageJob:
    """As `resolve`, for a caller that has no use for point clouds. It refuses those."""
    options = options or Options()
    model = read_source(source, options.overrides)
    export_options, check = options.export, StampCheck()
    with blaming(model.path, model.inputs):
        refuse_options("images", changed_fields(options, _CLOUD_OPTIONS))
        if not isinstance(model, LibraryModel):
            refuse_options("OpenMMLab's preprocessing", changed_fields(options, _LIBRARY_OPTIONS))
        match model:
            case LibraryModel():
                pipeline, exported = _lower_library(model, options), None
            case ModelConfig():
                pipeline, exported = _lower_config(model, options.match, export_options)
            case ExportedModel():
                pipeline, exported, check = _lower_export(model, options)
            case _:
                assert_never(model)
        program = encode(pipeline, options.dtype, options.layout, options.scale, options.zero_point)
    return ImageJob(model, options, program, pipeline, exported, check)


def resolve_config_of(model: ExportedModel, options: StampOptions) -> ImageJob:
    """Return the evaluated tensor of the config that a stamp names, as that config is now."""
    evaluated = Options(
        "eval", options.input_shape, cfg_options=options.cfg_options, aliases=options.aliases
    )
    config = read_source(config_path(model, options), evaluated.overrides)
    if not isinstance(config, ModelConfig):
        raise SourceError("this is an exported model, not the config of one", config.path)
    return resolve_image(config, evaluated)


def config_path(model: ExportedModel, options: StampOptions) -> str | Path:
    name = options.config or ""
    return name if "::" in name else model.path.parent.resolve() / name


def has_config(model: ExportedModel, options: StampOptions) -> bool:
    try:
        return bool(locate(config_path(model, options)))
    except SourceError:
        return False


def _takes_points(config: ModelConfig) -> bool:
    try:
        return identify(config.values).task == "point-cloud"
    except UnsupportedError:
        return False


def _resolve_cloud(config: ModelConfig, options: Options) -> CloudJob:
    from fusegen.lidar import ir as lidar_ir, mmdet3d

    match = {"match='sdk'": options.match == "sdk"}
    refuse_options(
        "a point cloud", match | changed_fields(options, _IMAGE_OPTIONS + _LIBRARY_OPTIONS)
    )
    form = options.voxel_output, options.voxel_order, options.dtype, options.max_voxels
    return CloudJob(config, options, lidar_ir.encode(mmdet3d.lower(config), *form))


def _lower_config(
    config: ModelConfig, match: str | None, options: ExportOptions
) -> tuple[Pipeline, ExportedModel | None]:
    identity = identify_for(config, options)
    if match == "sdk":
        from fusegen.frontends import sdk

        transforms = export(config, options, run_exporter, identity)
        generation = identity.generation if identity else Generation.V2
        exported = ExportedModel(config.path, transforms, generation, config.inputs)
        return sdk.lower(transforms, generation), exported
    if identity is None or options.frontend != "builtin":
        raise UnsupportedError("MMDeploy's front end gives the SDK's pipeline; add --match sdk")
    from fusegen.frontends import evaluation

    return evaluation.lower(config, options.shape_for(identity)), None


def _lower_library(model: LibraryModel, options: Options) -> Pipeline:
    from fusegen.frontends import libraries

    sdk_only = {"match='sdk'": options.match == "sdk"}
    sdk_only |= changed_fields(options, ("static", "deploy_cfg", "frontend"))
    refuse_options(f"the preprocessing of {model.library.value}", sdk_only)
    if model.backend and options.backend not in (None, model.backend):
        raise OptionError(f"this processor runs on {model.backend}; leave `backend` out")
    backend, shape = options.backend or model.backend, _checked_shape(options.input_shape)
    chosen = libraries.LibraryOptions(backend, options.test_size, options.rect, shape)
    return libraries.lower(model, chosen)


def _lower_export(
    model: ExportedModel, options: Options
) -> tuple[Pipeline, ExportedModel | None, StampCheck]:
    from fusegen.emit.transform import transform_kernel
    from fusegen.frontends import sdk
    from fusegen.frontends.sdk import metadata, stamped

    if options.export != ExportOptions():
        raise UnsupportedError("this pipeline is exported already; only a config can take a shape")
    stamp, check = model.stamp, StampCheck()
    if stamp and stamp.own_step and stamp.options.config and options.match != "sdk":
        try:
            pipeline, check = _stamped_evaluation(model, stamp)
        except (SourceError, UnsupportedError) as error:
            if stamp.pipeline is not None or options.match == "eval":
                raise
            why = (
                "its stamp is too old to hold the evaluated pipeline, and its config is gone or "
                f"broken ({error}). This is the export's pipeline, which the SDK does not run; "
                "restore the config, or run fusegen enable with --config"
            )
            check = StampCheck(error.inputs).stale(why, is_guess=True)
            return sdk.lower(model.transforms, model.generation), model, check
        pipeline, check = stamped.follow(stamp, metadata.evaluated_kernel(pipeline), check)
        return pipeline, None, check
    if options.match == "eval":
        raise UnsupportedError(
            "an export does not say how the model was evaluated; name its config, or first "
            "run fusegen enable with --match eval --config CONFIG"
        )
    annotated = sdk.annotate(model.transforms, model.generation)
    if stamp and stamp.own_step and options.match is None:
        pipeline, check = stamped.follow(stamp, transform_kernel(annotated), check)
        return pipeline, model, check
    return annotated.pipeline, model, check


def _stamped_evaluation(model: ExportedModel, stamp: Stamp) -> tuple[Pipeline, StampCheck]:
    """Return the pipeline that the stamp holds, or else its config's. Compare the two."""
    from fusegen.frontends.sdk import metadata, stamped

    if stamp.pipeline is None:
        job = resolve_config_of(model, stamp.options)
        return job.pipeline, StampCheck(job.inputs)
    pipeline = stamped.stored_pipeline(stamp)
    if not has_config(model, stamp.options):
        return pipeline, StampCheck()
    remedy = "the model still runs what was stamped; run fusegen enable again"
    try:
        job = resolve_config_of(model, stamp.options)
    except (SourceError, UnsupportedError) as error:
        return pipeline, StampCheck(error.inputs).stale(
            f"its config no longer gives a kernel ({error}), and {remedy}"
        )
    check = StampCheck(job.inputs)
    was, now = (stamped.step_for(metadata.evaluated_kernel(p)) for p in (pipeline, job.pipeline))
    if was != now:
        check = check.stale(f"{job.model.path} has changed since `enable`, and {remedy}")
    return pipeline, check


def changed_fields(options: object, names: Sequence[str]) -> dict[str, bool]:
    """Return, for some fields of a dataclass, whether each differs from its default."""
    return {name: getattr(options, name) != getattr(type(options), name) for name in names}


def refuse_options(takes: str, given: Mapping[str, bool]) -> None:
    """Raise OptionError for the options that were given, though only other models use them."""
    if names := [f"`{name}`" for name in given if given[name]]:
        raise OptionError(f"this model takes {takes}, for which there is no {' or '.join(names)}")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def _checked_shape(shape: Sequence[int] | None) -> tuple[int, int] | None:
    match shape:
        case None:
            return None
        case (width, height) if all(is_integer(side) and side > 0 for side in shape):
            return width, height
    raise InputError(f"input_shape must be (width, height) in pixels, not {shape!r}")
