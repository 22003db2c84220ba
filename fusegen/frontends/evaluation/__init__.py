"""match="eval": from a model's config to the tensor that its codebase evaluated it with."""

from dataclasses import replace

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import (
    STOCK_PACKAGES,
    Generation,
    Identity,
    identify,
    imported_modules,
)
from fusegen.errors import FusegenError, UnsupportedError, blaming
from fusegen.frontends import datasets, wrappers
from fusegen.frontends.evaluation import preprocessors, protocol, static
from fusegen.frontends.evaluation.builder import Builder
from fusegen.frontends.evaluation.channels import Channels
from fusegen.frontends.evaluation.codebases import Registry
from fusegen.ir.origin import Origin
from fusegen.ir.pipeline import Pipeline


def lower(
    config: ModelConfig, input_shape: tuple[int, int] | None = None, *, allows_raw: bool = False
) -> Pipeline:
    """Return the evaluated preprocessing, fitted to `input_shape` (W, H) if there is one.

    A config that tests on several data sets gets the first one's pipeline. A model that nothing
    in its config normalises for is refused, unless the caller `allows_raw` pixels.
    """
    with blaming(config.path):
        identity = identify(config.values)
        if identity.task == "generation" and not protocol.translates_images(config.values):
            raise UnsupportedError(
                "this model generates images; its test pipeline only prepares real ones to score it"
            )
        first, *others = datasets.find(config.values, identity.generation)
        builder = _build(config, identity, first, allows_raw)
        for module in imported_modules(config.values):
            if module not in config.imports_read and module.partition(".")[0] not in STOCK_PACKAGES:
                builder.assume(
                    f"The config imports {module}, whose source could not all be found and parsed. "
                    "It is taken to replace no stock transform or preprocessor."
                )
        if any(_differs(config, identity, other, builder.pipeline()) for other in others):
            builder.assume(
                "The test data sets have different pipelines; this is the first one's"
                + (f" ({first.name})." if first.name else ".")
            )
        if input_shape is not None:
            static.fit(builder, input_shape)
        return builder.pipeline()


def _build(
    config: ModelConfig, identity: Identity, dataset: datasets.Dataset, allows_raw: bool = True
) -> Builder:
    registry = Registry(identity.codebase, identity.generation, config.registered, dataset.scope)
    is_legacy = identity.generation is Generation.V1
    model = (
        wrappers.Model(datasets.section(config.values, "model"))
        if is_legacy
        else wrappers.unwrap(config)
    )
    expected = Channels.of(model.values, dataset.transforms, model.preprocessor)
    builder = Builder(registry.transform, dataset, expected)
    builder.origin = Origin(identity.codebase, is_legacy)
    try:
        builder.run(dataset.transforms)
    except FusegenError as error:
        error.cause = f"step {builder.position} of the test pipeline: {error.cause}"
        raise
    if not is_legacy:
        unpadded, lookup = builder.bounds, replace(registry, scope=model.scope).preprocessor
        builder.apply(preprocessors.settings_of(model, identity.codebase), lookup)
        builder.record(pads_batch=builder.bounds is not unpadded)
        is_raw = builder.is_loaded and not builder.is_normalized
        if model.values.get("type") and not model.preprocessor and is_raw:
            if not allows_raw:
                raise preprocessors.missing(config.values, model, identity)
            builder.assume("The config has no data preprocessor, so the tensor is not normalised.")
    if builder.origin.sampler and builder.is_loaded and "view" not in builder.fields:
        raise UnsupportedError("its test pipeline never stacks the frames; add FormatShape")
    builder.assume(*dataset.assumptions, *model.assumptions, *registry.assumptions)
    protocol.describe(config.values, model.values, builder)
    return builder


def _differs(
    config: ModelConfig, identity: Identity, dataset: datasets.Dataset, pipeline: Pipeline
) -> bool:
    try:
        return _build(config, identity, dataset).pipeline() != pipeline
    except FusegenError:
        return True
