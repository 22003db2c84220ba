"""`load`, `build` and `extract`. Each imports what only it needs, so that `load` starts quickly."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args, overload

from fusegen.discover import files
from fusegen.discover.sources import Source, is_in_memory
from fusegen.emit.c_api import c_api_files
from fusegen.emit.lowering import lower_program
from fusegen.emit.render import SUFFIXES
from fusegen.errors import (
    FusegenWarning,
    OptionError,
    SourceError,
    UsageError,
    assert_never,
    blaming,
)
from fusegen.options import (
    ConfigKeywords,
    Keywords,
    Options,
    StrPath,
    refuse_options,
    require_choice,
    require_keywords,
)
from fusegen.resolve import CloudJob, ImageJob, Job, resolve
from fusegen.runtime import kernel, saved
from fusegen.runtime.kernel import Kernel
from fusegen.runtime.limits import Limits
from fusegen.runtime.loading.loader import Loader, checked_order

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from fusegen.lidar.voxelizer import Voxelizer
    from fusegen.outputs import Changes
    from fusegen.sdk.extraction import Extraction

Devices = Literal["cpu", "cuda", "both"]
DEVICES, GENERATORS = get_args(Devices), ("builtin", "opfuse")


class _LoadKeywords(Keywords, total=False):
    order: str | None
    format: str | None
    limits: Limits | None
    threads: int
    portable: bool


@overload
def load(
    source: Source, match: str | None = None, **keywords: "Unpack[_LoadKeywords]"
) -> Kernel: ...
@overload
def load(
    source: Source, match: str | None = None, *, output: str, **keywords: "Unpack[_LoadKeywords]"
) -> "Voxelizer": ...
def load(
    source: Source,
    match: str | None = None,
    *,
    output: str | None = None,
    order: str | None = None,
    format: str | None = None,
    limits: Limits | None = None,
    threads: int = 1,
    portable: bool = False,
    **keywords: "Unpack[Keywords]",
) -> "Kernel | Voxelizer":
    """Return the kernel for a model's preprocessing. The first use compiles it.

    That is a `Kernel` for images, or a `Voxelizer` for point clouds: the source decides. A type
    checker cannot see that, and takes a call with `output` for a point cloud's.

    Args:
        source: A model's config (a file, `package::config`, an mmengine Config or a dict), its
            checkpoint, its exported folder or pipeline.json, a list of MMDeploy 1.x transforms, or
            a saved kernel's .fusegen file. Or a model of transformers, timm or Ultralytics (its
            file, folder or hf://OWNER/NAME), an image processor, or a torchvision transform.
        match: "eval" for the tensor that the model was evaluated with, "sdk" for that of the
            unfused MMDeploy SDK. A config's default is "eval"; an export's is what it runs.
        output, order: Short for `voxel_output` and `voxel_order`.
        format: "RGB" or "BGR", the order of a colour array that comes with no format. Files,
            opened images, video frames and gray arrays have their own.
        limits: The largest file, image and result to take.
        threads: How many threads may share one call.
        portable: Use no SIMD. The result is the same.
        keywords: `fusegen.options.Keywords` lists them.
    """
    keywords["voxel_output"] = output or keywords.get("voxel_output")
    keywords["voxel_order"] = order or keywords.get("voxel_order")
    with saved.needing_dependencies():
        job = resolve(source, Options(match, **keywords))
    for warning in *job.warnings, *(f"{job.model.path}: {text}" for text in job.assumptions):
        warnings.warn(warning, FusegenWarning, stacklevel=2)
    with blaming(job.model.path), saved.needing_dependencies():
        if isinstance(job, ImageJob):
            loader = Loader(job.program.pipeline, _order(job, format), limits)
            return Kernel(job.program, threads, portable, job.saved, loader)
        from fusegen.lidar.native import Device
        from fusegen.lidar.voxelizer import Voxelizer

        given = {"threads": threads != 1, "format": bool(format), "limits": bool(limits)}
        refuse_options("a point cloud", given)
        return Voxelizer(job.program, Device(portable), job.saved)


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
    format: str | None = None,
    check: bool = False,
    force: bool = False,
    match: str | None = None,
    **keywords: "Unpack[Keywords]",
) -> Build:
    """Write a model's kernel to the folder `output`, as C++ and CUDA sources with a C header.

    An `output` that ends in .fusegen becomes a saved kernel instead, by default for the CPU only.
    Return what `fusegen build` prints. The keywords are that command's options.
    """
    options = Options(match, **keywords)
    from fusegen.outputs.c_api import check_name, default_name, write_sets

    devices, root = _devices(device or "both"), _path(output)
    if saved.is_saved(root):
        if name is not None:
            raise UsageError("a saved kernel has no C functions to give a `name`")
        job = resolve(source, options)
        changes = _save(
            job, root, _order(job, format), cuda=device in ("cuda", "both"), check=check
        )
        return Build(job, root.stem, root, (), changes)
    if format is not None:
        raise UsageError("only a saved kernel has a `format`; in C, each image names its own")
    if name is not None:
        check_name(name)
    job = resolve(source, options)
    name = name or default_name(job.title)
    # The shared headers are those of every device, so that no run removes what another needs.
    match job:
        case ImageJob():
            with blaming(job.model.path):
                lowered = lower_program(job.program)
            generated, manifest = c_api_files(lowered, name, devices), "fusegen-headers.json"
            headers = c_api_files(lowered, name, SUFFIXES)
        case CloudJob():
            from fusegen.lidar import emit as lidar_emit

            generated = lidar_emit.c_api_files(job.program, name, devices)
            headers, manifest = lidar_emit.all_headers(), "fusegen-lidar-headers.json"
        case _:
            assert_never(job)
    sets = {
        f"{name}.fusegen.json": {path: text for path, text in generated.items() if "/" not in path},
        manifest: {path: text for path, text in headers.items() if "/" in path},
    }
    changes = write_sets(root, sets, check=check, force=force)
    return Build(job, name, root, _sources(generated), changes)


def _order(job: Job, format: str | None) -> str | None:
    return checked_order(format) or (job.saved.format if job.saved else None)


def _save(job: Job, path: Path, format: str | None, *, cuda: bool, check: bool) -> "Changes":
    from fusegen.lidar import voxelizer
    from fusegen.outputs import Changes

    with blaming(job.model.path):
        match job:
            case ImageJob():
                recipe = kernel.recipe(job.program, cuda, format)
            case CloudJob():
                refuse_options("a point cloud", {"format": bool(format)})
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
    generator: Literal["builtin", "opfuse"] = "builtin",
    opfuse: StrPath | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keywords: "Unpack[ConfigKeywords]",
) -> "Extraction":
    """Write one kernel for each distinct pipeline under `paths`, for the MMDeploy SDK's build.

    Return what `fusegen extract` prints; its `report()` is the JSON document. The keywords are
    that command's options. `progress` is called with the number of files read, and their total.
    """
    require_keywords(keywords, ConfigKeywords.__annotations__)
    options = Options(match, **keywords)
    from fusegen.outputs import OutputFolder
    from fusegen.sdk import extraction, retention
    from fusegen.sdk.checkout import find_checkouts, only_checkout, open_checkout
    from fusegen.sdk.opfuse import OpFuseGenerator, find_opfuse
    from fusegen.sdk.selection import BuiltinGenerator, Generator, select_kernels
    from fusegen.survey import Filters, survey

    require_choice("generator", generator, GENERATORS)
    for is_wrong, cause in (
        (output and mmdeploy, "`output` and `mmdeploy` exclude each other; give one of them"),
        (dry_run and check, "`dry_run` and `check` exclude each other; give one of them"),
        (match == "eval" and generator == "opfuse", "OpFuse cannot `match='eval'`"),
        (opfuse and generator != "opfuse", "`opfuse` has no effect without `generator='opfuse'`"),
    ):
        if is_wrong:
            raise UsageError(cause)
    paths = _several(paths)
    for path in filter(saved.is_saved, paths):
        raise SourceError(
            "the SDK runs no saved kernel; name the model that it was built from", path
        )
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
    require_choice("device", device, DEVICES)
    return tuple(SUFFIXES) if device == "both" else (device,)


def _path(path: StrPath) -> Path:
    return Path(path).expanduser() if Path(path).parts[:1] == ("~",) else Path(path)


def _several(value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(value, str | PathLike) or is_in_memory(value) else tuple(value)


def _sources(generated: Iterable[str]) -> tuple[str, ...]:
    return tuple(path for path in generated if path.endswith(tuple(SUFFIXES.values())))
