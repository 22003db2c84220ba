"""Switch fusion on and off in an exported model's pipeline.json."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fusegen.discover import files
from fusegen.discover.exported import (
    ExportedModel,
    JsonFile,
    KeyPath,
    find_preprocess,
    locate_pipeline,
    read_deployment,
    read_exported,
    read_json,
    static_shape,
    value_at,
)
from fusegen.discover.stamps import (
    KEY,
    NEEDED_KEYS,
    TYPE_PREFIX,
    Stamp,
    StampOptions,
    Step,
    checksum,
    find_collect,
    read_stamp,
)
from fusegen.emit.transform import TransformKernel
from fusegen.errors import SourceError, UnsupportedError, blaming
from fusegen.frontends.evaluation.protocol import SLIDES
from fusegen.frontends.sdk.metadata import evaluated_kernel
from fusegen.frontends.sdk.stamped import step_for, stored_pipeline
from fusegen.ir.pipeline import Pipeline
from fusegen.ir.serialization import to_json
from fusegen.options import Options
from fusegen.outputs import write_if_changed
from fusegen.resolve import has_config, resolve_config_of, resolve_image
from fusegen.sdk import jsontext
from fusegen.sdk.hook import HookKernel
from fusegen.sdk.postprocessing import check_job
from fusegen.sdk.provenance import check_config
from fusegen.sdk.routes import Kernel, kernel_for


@dataclass(frozen=True)
class Edit:
    """A new text for a pipeline.json, not yet written."""

    file: JsonFile
    text: str
    kernel: Kernel | None = None
    warnings: tuple[str, ...] = ()
    options: StampOptions = field(default_factory=StampOptions)

    def apply(self) -> bool:
        """Replace the file atomically, and return whether that changed it."""
        return write_if_changed(self.file.path, self.file.encode(self.text))


def plan_enable(
    model_dir: Path, asked: Options, config: str | None = None, plugin: bool | None = None
) -> Edit:
    """Stamp the model afresh. What is not asked for stays as it was, unless there is a `config`."""
    model = read_exported(model_dir)
    file = read_json(model.path)
    task, last = find_preprocess(file), model.stamp
    with blaming(file.path):
        options = _stamp_options(model, asked, config, plugin)
        kernel: Kernel
        if options.config is None:
            # Only a Transform can run beside steps that fusegen knows nothing of.
            avoids_hook = options.plugin or bool(last and last.hand_added_steps)
            kernel = _exported_kernel(model, avoids_hook)
            stamp, warnings = Stamp(options), model.warnings
        else:
            pipeline, warnings = _evaluated_pipeline(model, options)
            stamp = Stamp(options, pipeline=to_json(pipeline))
            # Through JSON, so that a pipeline which the stamp cannot hold fails now.
            kernel = evaluated_kernel(stored_pipeline(stamp))
        if isinstance(kernel, HookKernel):
            settings: dict[str, object] = {"sha256": kernel.tag, "fuse_transform": True}
        else:
            steps, added_keys = _transform_steps(kernel, model.transforms)
            stamp = replace(stamp, meta_keys=added_keys, checksum=checksum(steps[0]))
            steps = last.with_hand_added_steps(steps) if last else steps
            settings = {"transforms": steps, "sha256": kernel.tag, "fuse_transform": False}
        text = add_stamp(
            remove_stamp(file.text, task, keep_added_steps=False), task, settings, stamp
        )
    return Edit(file, text, kernel, warnings, options)


def _stamp_options(
    model: ExportedModel, asked: Options, config: str | None, plugin: bool | None
) -> StampOptions:
    last = model.stamp.options if model.stamp else StampOptions()
    plugin = last.plugin if plugin is None else plugin
    if asked.match == "sdk":
        last = StampOptions()
    elif config is not None:
        shape = asked.input_shape or static_shape(model)
        last = StampOptions(_relative_to(model.path.parent, config), shape)
    given = asked.overrides
    if last.config is None and given:
        raise SourceError("--cfg-options and --alias apply to a config; add --config CONFIG")
    if last.config is None and asked.match == "eval":
        raise SourceError("an export does not say how the model was evaluated; add --config CONFIG")
    cfg_options, aliases = given.cfg_options or last.cfg_options, given.aliases or last.aliases
    return replace(last, plugin=plugin, cfg_options=cfg_options, aliases=aliases)


def _exported_kernel(model: ExportedModel, avoids_hook: bool) -> Kernel:
    try:
        return kernel_for(resolve_image(replace(model, stamp=None)), avoids_hook)
    except UnsupportedError as error:
        error.cause += (
            "; --config CONFIG takes the steps from the model's config or checkpoint instead, and "
            "there --alias can say what a class of your own does"
        )
        raise


def _evaluated_pipeline(
    model: ExportedModel, options: StampOptions
) -> tuple[Pipeline, tuple[str, ...]]:
    """Return the config's pipeline and any warnings, or raise if the model cannot take it."""
    last = model.stamp or Stamp()
    is_unchanged = replace(last.options, plugin=options.plugin) == options
    own: tuple[str, ...] = ()
    if last.pipeline is not None and is_unchanged and not has_config(model, options):
        pipeline = stored_pipeline(last)
        warnings = [f"its config, {options.config}, is gone; the stamp's pipeline is kept"]
    else:
        job, deployment = resolve_config_of(model, options), read_deployment(model)
        pipeline, own = job.pipeline, job.warnings
        was_enabled = last.options.config == options.config
        warnings = check_config(model, deployment, job, was_enabled=was_enabled)
        warnings += check_job(deployment, job)
        warnings += job.assumptions
    warnings += [
        f"{note} The SDK runs it once, on the whole tensor, so its results will differ."
        for note in pipeline.notes
        if note.startswith(SLIDES)
    ]
    return pipeline, (*own, *(f"{model.path}: {warning}" for warning in warnings))


def _transform_steps(
    kernel: TransformKernel, transforms: list[Step]
) -> tuple[list[Step], list[str]]:
    """Return the steps that run the kernel in place of `transforms`, and the meta keys added."""
    collect = find_collect(transforms)
    if collect is None:
        return [step_for(kernel)], []
    keys = collect.get("meta_keys")
    keys = keys if isinstance(keys, list) else []
    added = [
        key for key in NEEDED_KEYS if key in {"ori_shape", *kernel.metadata} and key not in keys
    ]
    return [step_for(kernel), collect | {"type": "Collect", "meta_keys": [*keys, *added]}], added


def _relative_to(folder: Path, config: str) -> str:
    """A relative path survives a move of the tree that holds both."""
    if "::" in config:
        return config
    path = files.absolute(config).resolve()
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path)


def plan_disable(model_dir: Path) -> Edit:
    """Undo the stamp. Fusion that someone had switched on by hand is switched off too."""
    file = read_json(locate_pipeline(files.absolute(model_dir)))
    task = find_preprocess(file)
    with blaming(file.path):
        text = remove_stamp(file.text, task)
    if jsontext.raw_value(text, task, "fuse_transform") not in (None, "false", "0", "null"):
        text = jsontext.put(text, task, "fuse_transform", "false")
    return Edit(file, text)


def add_stamp(text: str, task: KeyPath, settings: Mapping[str, object], stamp: Stamp) -> str:
    """Return an unstamped pipeline.json with these members set in one task, and a record of it."""
    added, replaced = [], {}
    for key, value in settings.items():
        if (old := jsontext.raw_value(text, task, key)) is None:
            added.append(key)
        else:
            replaced[key] = old
        text = jsontext.put(text, task, key, json.dumps(value))
    return jsontext.put(text, task, KEY, replace(stamp, added=added, replaced=replaced).to_json())


def remove_stamp(text: str, task: KeyPath, *, keep_added_steps: bool = True) -> str:
    """Return the text that `add_stamp` was given, with the edits that the user has made since."""
    members = value_at(json.loads(text), task)
    if KEY not in members:
        return text
    stamp = read_stamp(members)
    if stamp.numbers_are_edited:
        raise SourceError(
            f"the `numbers` of its {TYPE_PREFIX} step were edited by hand, and no stock step can "
            "keep that edit; delete `numbers` to drop it, then edit the config or the stock steps"
        )
    for key in (KEY, *stamp.added):
        text = jsontext.drop(text, task, key)
    for key, old in stamp.replaced.items():
        if key != "transforms":
            text = jsontext.put(text, task, key, old)
        elif stamp.own_step:
            steps = stamp.exported_transforms()
            steps = stamp.with_hand_added_steps(steps) if keep_added_steps else steps
            text = jsontext.put(text, task, key, jsontext.dumps_like(steps, old))
    return text
