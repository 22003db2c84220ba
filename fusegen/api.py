"""`load`, `build` and `extract`. Each imports what only it needs, so that `load` starts quickly."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fusegen.discover import files
from fusegen.discover.sources import Source, is_in_memory
from fusegen.emit.library import library_files
from fusegen.emit.plan import plan
from fusegen.emit.render import SUFFIXES
from fusegen.errors import FusegenWarning, OptionError, UsageError, assert_never, blaming
from fusegen.frontends.export.options import Frontend
from fusegen.ir.encoding import Program
from fusegen.ir.serialization import from_json
from fusegen.resolve import (
    CloudJob,
    ImageJob,
    Job,
    Options,
    changed_fields,
    refuse_options,
    require_choice,
    resolve,
)
from fusegen.runtime import kernel, saved
from fusegen.runtime.kernel import Kernel

if TYPE_CHECKING:
    from fusegen.lidar.ir import VoxelProgram
    from fusegen.outputs import Changes
    from fusegen.sdk.extraction import Extraction

StrPath = str | PathLike[str]
Devices = Literal["cpu", "cuda", "both"]


def load(
    source: Source,
    match: str | None = None,
    *,
    cfg_options: Mapping[str, Any] | None = None,
    aliases: Mapping[str, str | None] | None = None,
    input_shape: Sequence[int] | None = None,
    static: bool = False,
    deploy_cfg: StrPath | None = None,
    frontend: Frontend = "builtin",
    dtype: str | None = None,
    layout: str | None = None,
    scale: float | None = None,
    zero_point: int = 0,
    threads: int = 1,
    portable: bool = False,
    output: str | None = None,
    order: str | None = None,
    max_voxels: int | None = None,
    backend: str | None = None,
    test_size: bool = False,
    rect: bool | None = None,
) -> Any:
    """Return the kernel for a model's preprocessing. The first use compiles it.

    That is a `Kernel` for images, or a `Voxelizer` for point clouds: the source decides.

    Args:
        source: A model's config (a file, `package::config`, an mmengine Config or a dict), its
            checkpoint, its exported folder or pipeline.json, a list of MMDeploy 1.x transforms, or
            a saved kernel's .fusegen file. Or a model of transformers, timm or Ultralytics (its
            file, folder or hf://OWNER/NAME), an image processor, or a torchvision transform.
        match: "eval" for the tensor that the model was evaluated with, "sdk" for that of the
            unfused MMDeploy SDK. A config's default is "eval"; an export's is what it runs.
        cfg_options: Changes to the config, by dotted key, as for `Config.merge_from_dict`.
        aliases: For a custom type, the stock type that it equals, or None if that step leaves the
            image alone.
        input_shape: (width, height) of a static engine's input.
        static: Without `input_shape`, take MMDeploy's usual static shape for the model's task.
        deploy_cfg: The MMDeploy deploy config that the model is exported with.
        frontend: With match="sdk", "mmdeploy" takes the pipeline from an installed MMDeploy.
        dtype: "float32", "float16", "int8" or "uint8". The last two are quantised by `scale` and
            `zero_point`; "uint8" without a scale gives the pixels before normalisation.
        layout: "NCHW" or "NHWC".
        threads: How many threads may share one call.
        portable: Use no SIMD. The result is the same.
        output: For point clouds: "voxels", "mean" or "pillars".
        order: For point clouds: "zyx" or "xyz", the order of a cell's coordinates.
        max_voxels: For point clouds: replaces the config's limit.
        backend: For transformers, "torchvision" (the default) or "pillow". For torchvision's
            transforms, whether to match them on a uint8 tensor or on a Pillow image.
        test_size: For timm: take the model's test size and crop.
        rect: For Ultralytics: pad only to a multiple of the stride. Dynamic exports do by default.
    """
    options = Options.of(locals() | {"voxel_output": output, "voxel_order": order})
    if saved.is_saved(source):
        with blaming(source):
            return _load_saved(_path(source), options, threads, portable)
    with saved.needing_dependencies():
        job = resolve(source, options)
    for warning in *job.warnings, *(f"{job.model.path}: {text}" for text in job.assumptions):
        warnings.warn(warning, FusegenWarning, stacklevel=2)
    with blaming(job.model.path), saved.needing_dependencies():
        match job:
            case ImageJob():
                return Kernel(job.program, threads, portable)
            case CloudJob():
                return _voxelizer(job.program, threads, portable)
            case _:
                assert_never(job)


def _load_saved(path: Path, options: Options, threads: int, portable: bool) -> Any:
    changed = changed_fields(options, [field.name for field in fields(options)])
    if names := [f"`{name.removeprefix('voxel_')}`" for name in changed if changed[name]]:
        raise OptionError(f"a saved kernel is fixed; give {' and '.join(names)} when you save it")
    file = saved.read(path)
    match program := file.manifest["program"]:
        case {"type": "VoxelProgram"}:
            from fusegen.lidar.ir import VoxelProgram

            return _voxelizer(from_json(VoxelProgram, program), threads, portable, file)
        case _:
            return Kernel(from_json(Program, program), threads, portable, file)


def _voxelizer(
    program: "VoxelProgram", threads: int, portable: bool, file: saved.SavedKernel | None = None
) -> Any:
    from fusegen.lidar.native import Device
    from fusegen.lidar.voxelizer import Voxelizer

    refuse_options("a point cloud", {"threads": threads != 1})
    return Voxelizer(program, Device(portable), file)


@dataclass(frozen=True)
class Build:
    """What `fusegen.build` wrote."""

    job: Job
    """The kernel: `str(job)` sums it up, and it has the `notes`, `warnings` and `inputs`."""
    name: str
    output: Path
    sources: tuple[str, ...]
    """The files to compile, relative to `output`. A saved kernel has none."""
    changes: "Changes"
    """What happened to the files, or with `check` what would."""


def build(
    source: Source,
    output: StrPath,
    *,
    name: str | None = None,
    device: Devices | None = None,
    check: bool = False,
    force: bool = False,
    match: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    aliases: Mapping[str, str | None] | None = None,
    input_shape: Sequence[int] | None = None,
    static: bool = False,
    deploy_cfg: StrPath | None = None,
    frontend: Frontend = "builtin",
    dtype: str | None = None,
    layout: str | None = None,
    scale: float | None = None,
    zero_point: int = 0,
    voxel_output: str | None = None,
    voxel_order: str | None = None,
    max_voxels: int | None = None,
    backend: str | None = None,
    test_size: bool = False,
    rect: bool | None = None,
) -> Build:
    """Write a model's kernel to the folder `output`, as C++ and CUDA sources with a C header.

    An `output` that ends in .fusegen becomes a saved kernel instead, by default for the CPU only.
    Return what `fusegen build` prints. The keywords are that command's options.
    """
    options = Options.of(locals())
    from fusegen.outputs.library import check_name, default_name, write_sets

    saved.refuse_as_source(source)
    devices, root = _devices(device or "both"), _path(output)
    if saved.is_saved(root):
        if name is not None:
            raise UsageError("a saved kernel has no C functions to give a `name`")
        job = resolve(source, options)
        changes = _save(job, root, cuda=device in ("cuda", "both"), check=check)
        return Build(job, root.stem, root, (), changes)
    if name is not None:
        check_name(name)
    job = resolve(source, options)
    name = name or default_name(job.title)
    # The shared headers are those of every device, so that no run removes what another needs.
    match job:
        case ImageJob():
            with blaming(job.model.path):
                planned = plan(job.program)
            generated, manifest = library_files(planned, name, devices), "fusegen-headers.json"
            headers = library_files(planned, name, SUFFIXES)
        case CloudJob():
            from fusegen.lidar import emit as lidar_emit

            generated = lidar_emit.library_files(job.program, name, devices)
            headers, manifest = lidar_emit.all_headers(), "fusegen-lidar-headers.json"
        case _:
            assert_never(job)
    sets = {
        f"{name}.fusegen.json": {path: text for path, text in generated.items() if "/" not in path},
        manifest: {path: text for path, text in headers.items() if "/" in path},
    }
    changes = write_sets(root, sets, check=check, force=force)
    return Build(job, name, root, _sources(generated), changes)


def _save(job: Job, path: Path, *, cuda: bool, check: bool) -> "Changes":
    from fusegen.lidar import voxelizer
    from fusegen.outputs import Changes

    with blaming(job.model.path):
        match job:
            case ImageJob():
                recipe = kernel.recipe(job.program, cuda)
            case CloudJob():
                if cuda:
                    raise OptionError(
                        "a saved voxelizer runs on the CPU only, so leave `device` out; for CUDA, "
                        "write the C sources to a folder"
                    )
                recipe = voxelizer.recipe(job.program)
            case _:
                assert_never(job)
        differs = not recipe.is_saved_in(path) if check else recipe.compile().write(path)
    return Changes(written=[path.name]) if differs else Changes(unchanged=[path.name])


def extract(
    paths: Source | Iterable[Source],
    output: StrPath | None = None,
    *,
    mmdeploy: StrPath | None = None,
    match: str = "sdk",
    device: Devices = "both",
    keep: bool = False,
    force: bool = False,
    dry_run: bool = False,
    check: bool = False,
    all_configs: bool = False,
    codebases: str | Iterable[str] = (),
    tasks: str | Iterable[str] = (),
    models: str | Iterable[str] = (),
    cfg_options: Mapping[str, Any] | None = None,
    aliases: Mapping[str, str | None] | None = None,
    input_shape: Sequence[int] | None = None,
    static: bool = False,
    deploy_cfg: StrPath | None = None,
    frontend: Frontend = "builtin",
    generator: Literal["builtin", "opfuse"] = "builtin",
    opfuse: StrPath | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> "Extraction":
    """Write one kernel for each distinct pipeline under `paths`, for the MMDeploy SDK's build.

    Return what `fusegen extract` prints; its `report()` is the JSON document. The keywords are
    that command's options. `progress` is called with the number of files read, and their total.
    """
    options = Options.of(locals())
    from fusegen.outputs import OutputFolder
    from fusegen.sdk import extraction, retention
    from fusegen.sdk.checkout import find_checkouts, only_checkout, open_checkout
    from fusegen.sdk.opfuse import OpFuseGenerator, find_opfuse
    from fusegen.sdk.selection import BuiltinGenerator, Generator, select_kernels
    from fusegen.survey import Filters, survey

    require_choice("generator", generator, ("builtin", "opfuse"))
    for is_wrong, cause in (
        (output and mmdeploy, "`output` and `mmdeploy` exclude each other; give one of them"),
        (dry_run and check, "`dry_run` and `check` exclude each other; give one of them"),
        (match == "eval" and generator == "opfuse", "OpFuse cannot `match='eval'`"),
        (opfuse and generator != "opfuse", "`opfuse` has no effect without `generator='opfuse'`"),
    ):
        if is_wrong:
            raise UsageError(cause)
    paths = _several(paths)
    for path in paths:
        saved.refuse_as_source(path)
    roots = [files.absolute(path) for path in paths if not is_in_memory(path)]
    checkouts = [open_checkout(_path(mmdeploy))] if mmdeploy else find_checkouts(roots)
    checkout = None if output or dry_run else only_checkout(checkouts)
    root = _path(output or (checkout.kernels if checkout else "fusegen-out"))

    chosen: Generator = BuiltinGenerator(_devices(device))
    program = None
    if generator == "opfuse":
        program = None if dry_run else find_opfuse(_path(opfuse) if opfuse else None, checkouts)
        chosen = OpFuseGenerator(_devices(device), program)

    filters = Filters(_several(codebases), _several(tasks), _several(models))
    found = survey(
        paths,
        options.export,
        filters,
        jobs,
        progress,
        overrides=options.overrides,
        all_configs=all_configs,
    )
    if found.errors:
        raise found.errors[0]
    found = found if dry_run else found.for_the_sdk()
    selections = tuple(select_kernels(found.models, chosen, options, dry_run=dry_run))
    kernels = extraction.group_by_tag(selections)
    warned = *found.warnings, *chosen.warnings([shared.kernel for shared in kernels])
    warned += tuple(f"{s.model.path}: {text}" for s in selections for text in s.stamp.warnings)
    if options.overrides and found.models and all(model.exported for model in found.models):
        warned += (
            "--cfg-options and --alias change no exported model; give them to fusegen enable, "
            "with --config",
        )
    inputs = [*found.inputs, *(path for each in selections for path in each.inputs)]
    inputs += [*extraction.watched_folders(roots, found.inputs), *([program] if program else [])]

    names: list[str] = []
    changes = None
    if not dry_run:
        generated = extraction.generate(kernels, chosen)
        folder, wanted = retention.plan(
            OutputFolder(root, keep=keep, force=force), generated, selections
        )
        changes = folder.compare(wanted) if check else folder.update(wanted)
        names = [*wanted, *changes.kept]
    read = tuple(dict.fromkeys(inputs))
    return extraction.Extraction(
        selections, kernels, warned, read, root, checkout, _sources(names), changes, found.unlisted
    )


def _devices(device: str) -> tuple[str, ...]:
    require_choice("device", device, (*SUFFIXES, "both"))
    return tuple(SUFFIXES) if device == "both" else (device,)


def _path(path: StrPath) -> Path:
    return Path(path).expanduser() if Path(path).parts[:1] == ("~",) else Path(path)


def _several(value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(value, str | PathLike) or is_in_memory(value) else tuple(value)


def _sources(generated: Iterable[str]) -> tuple[str, ...]:
    return tuple(path for path in generated if path.endswith(tuple(SUFFIXES.values())))
