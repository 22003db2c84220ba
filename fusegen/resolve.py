"""The one path from a source and its options to the program that a kernel computes.

Each front end is imported where it is used, so that a `load` pays only for its own.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fusegen.discover.configs.mmdeploy import run_exporter
from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.entries import locate
from fusegen.discover.exported import ExportedModel
from fusegen.discover.identity import Generation, identify
from fusegen.discover.libraries.model import Library, LibraryModel, name_of
from fusegen.discover.sources import LoadedModel, Source, read_source
from fusegen.discover.stamps import Stamp, StampCheck, StampOptions
from fusegen.errors import OptionError, SourceError, UnsupportedError, assert_never, blaming
from fusegen.frontends.export import ExportOptions, export, identify_for
from fusegen.ir.encoding import Program, encode
from fusegen.ir.pipeline import Pipeline
from fusegen.options import Match, Options
from fusegen.runtime import saved
from fusegen.runtime.saved import SavedKernel

if TYPE_CHECKING:
    from fusegen.lidar.ir import VoxelProgram


@dataclass(frozen=True)
class _Job:
    model: LoadedModel | SavedKernel
    options: Options

    @property
    def saved(self) -> SavedKernel | None:
        return self.model if isinstance(self.model, SavedKernel) else None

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
        pipeline = self.program.pipeline
        layout = "in its own layout" if pipeline.view else f"N{pipeline.layout.name}"
        output = {"dtype": self.program.dtype, "layout": layout}
        match = "saved" if self.saved else self.match
        return {"version": 1, "source": str(self.model.path), "match": match, **output}

    def __str__(self) -> str:
        reference = "as the SDK runs it" if self.export else "as evaluated"
        reference = "as saved" if self.saved else reference
        if isinstance(self.model, LibraryModel):
            backend = self.options.given.get("backend") or self.model.backend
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
        text = "{}, a point cloud as {}: {dtype} {voxel_output}, {voxel_order}"
        return text.format(self.title, "saved" if self.saved else "evaluated", **self.report())


Job: TypeAlias = ImageJob | CloudJob


def resolve(source: Source, options: Options | None = None) -> Job:
    """Return the program for a source. The model decides whether it takes images or points."""
    options = options or Options()
    if saved.is_saved(source):
        return _resolve_saved(saved.read(source), options)
    model = read_source(source, options.overrides, options.given.get("modality"))
    if isinstance(model, ModelConfig) and _takes_points(model):
        with blaming(model.path, model.inputs):
            return _resolve_cloud(model, options)
    return resolve_image(model, options)


def resolve_image(
    source: Source, options: Options | None = None, *, is_stamped: bool = False
) -> ImageJob:
    """As `resolve`, for a caller that has no use for point clouds. It refuses those.

    A config that `is_stamped` in a model already keeps its kernel, even one of raw pixels.
    """
    options = options or Options()
    model = read_source(source, options.overrides, options.given.get("modality"))
    export_options, given, check = options.export, options.given, StampCheck()
    with blaming(model.path, model.inputs):
        options.require_taken_by(
            model.library.value if isinstance(model, LibraryModel) else "OpenMMLab"
        )
        match model:
            case LibraryModel():
                pipeline, exported = _lower_library(model, options), None
            case ModelConfig():
                allows_raw = is_stamped or (given.get("dtype") == "uint8" and "scale" not in given)
                pipeline, exported = _lower_config(model, options.match, export_options, allows_raw)
            case ExportedModel():
                pipeline, exported, check = _lower_export(model, options)
            case _:
                assert_never(model)
        output = given.get("dtype"), given.get("layout"), given.get("scale")
        program = encode(pipeline, *output, given.get("zero_point", 0))
    return ImageJob(model, options, program, pipeline, exported, check)


def resolve_config_of(
    model: ExportedModel, options: StampOptions, *, is_stamped: bool = False
) -> ImageJob:
    """Return the evaluated tensor of the config that a stamp names, as that config is now."""
    evaluated = Options(
        "eval",
        input_shape=options.input_shape,
        cfg_options=options.cfg_options,
        aliases=options.aliases,
    )
    config = read_source(config_path(model, options), evaluated.overrides)
    if not isinstance(config, ModelConfig):
        raise SourceError("this is an exported model, not the config of one", config.path)
    return resolve_image(config, evaluated, is_stamped=is_stamped)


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


def _resolve_saved(file: SavedKernel, options: Options) -> Job:
    given = [*["match"] * bool(options.match), *options.given]
    with blaming(file.path):
        if names := [f"`{name}`" for name in given]:
            raise OptionError(
                f"a saved kernel is fixed; give {' and '.join(names)} when you save it"
            )
        if not file.takes_points:
            program = file.program(Program)
            return ImageJob(file, options, program, program.pipeline, None, StampCheck())
        from fusegen.lidar.ir import VoxelProgram

        lacks = "fusegen 0.2.0 saved no sparse encoder; to count or build one, name the config."
        notes = (lacks,) if file.manifest["version"] == 1 else ()
        return CloudJob(file, options, file.program(VoxelProgram), notes)


def _resolve_cloud(config: ModelConfig, options: Options) -> CloudJob:
    from fusegen.lidar import ir as lidar_ir, mmdet3d

    options.require_taken_by("point cloud")
    given = options.given
    form = given.get("voxel_output"), given.get("voxel_order"), given.get("dtype")
    program = lidar_ir.encode(mmdet3d.lower(config), *form, given.get("max_voxels"))
    return CloudJob(config, options, program)


def _lower_config(
    config: ModelConfig, match: str | None, options: ExportOptions, allows_raw: bool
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

    return evaluation.lower(config, options.shape_for(identity), allows_raw=allows_raw), None


def _lower_library(model: LibraryModel, options: Options) -> Pipeline:
    from fusegen.frontends.libraries import live, timm, torchvision, transformers, ultralytics

    given, shape = options.given, options.input_shape
    if model.backend and given.get("backend") not in (None, model.backend):
        raise OptionError(f"this processor runs on {model.backend}; leave `backend` out")
    backend = given.get("backend") or model.backend
    match model.library:
        case Library.TRANSFORMERS:
            pipeline = transformers.lower(model, backend)
        case Library.TIMM:
            pipeline = timm.lower(model.values, shape, "test_size" in given)
        case Library.TORCHVISION:
            pipeline, backend = torchvision.lower(model.values["transforms"], backend)
        case Library.ULTRALYTICS:
            pipeline = ultralytics.lower(model.values, shape, given.get("rect"), options.match)
        case _:
            assert_never(model.library)
    return live.followed(model, pipeline, backend) if callable(model.original) else pipeline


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
        if stamp.pipeline is not None:
            pipeline, check = _stamped_evaluation(model, stamp)
        else:  # The first release stored only the config's name.
            try:
                job = resolve_config_of(model, stamp.options, is_stamped=True)
            except (SourceError, UnsupportedError) as error:
                if options.match == "eval":
                    raise
                why = (
                    "its stamp is too old to hold the evaluated pipeline, and its config is gone "
                    f"or broken ({error}). This is the export's pipeline, which the SDK does not "
                    "run; restore the config, or run fusegen enable with --config"
                )
                check = StampCheck(error.inputs).stale(why, is_guess=True)
                return sdk.lower(model.transforms, model.generation), model, check
            pipeline, check = job.pipeline, StampCheck(job.inputs)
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
    """Return the pipeline that the stamp holds, and compare it with its config's."""
    from fusegen.frontends.sdk import metadata, stamped

    pipeline = stamped.stored_pipeline(stamp)
    if not has_config(model, stamp.options):
        return pipeline, StampCheck()
    remedy = "the model still runs what was stamped; run fusegen enable again"
    try:
        job = resolve_config_of(model, stamp.options, is_stamped=True)
    except (SourceError, UnsupportedError) as error:
        return pipeline, StampCheck(error.inputs).stale(
            f"its config no longer gives a kernel ({error}), and {remedy}"
        )
    check = StampCheck(job.inputs)
    was, now = (stamped.step_for(metadata.evaluated_kernel(p)) for p in (pipeline, job.pipeline))
    if was != now:
        check = check.stale(f"{job.model.path} has changed since `enable`, and {remedy}")
    return pipeline, check
