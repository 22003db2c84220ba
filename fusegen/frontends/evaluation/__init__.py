"""match="eval": from a model's config to the tensor that its codebase evaluated it with."""

from dataclasses import replace

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import Generation, Identity, identify
from fusegen.errors import FusegenError, UnsupportedError, blaming
from fusegen.frontends import datasets
from fusegen.frontends.evaluation import preprocessors, protocol, static
from fusegen.frontends.evaluation.builder import Builder
from fusegen.frontends.evaluation.codebases import Registry
from fusegen.ir.pipeline import Pipeline


def lower(config: ModelConfig, input_shape: tuple[int, int] | None = None) -> Pipeline:
    """Return the evaluated preprocessing, fitted to `input_shape` (W, H) if there is one.

    A config that tests on several data sets gets the first one's pipeline.
    """
    with blaming(config.path):
        identity = identify(config.values)
        if identity.task == "generation" and not protocol.translates_images(config.values):
            raise UnsupportedError(
                "this model generates images; its test pipeline only prepares real ones to score it"
            )
        first, *others = datasets.find(config.values, identity.generation)
        builder = _build(config, identity, first)
        protocol.describe(config.values, builder)
        if any(_differs(config, identity, other, builder.pipeline()) for other in others):
            builder.note(
                "The test data sets have different pipelines; this is the first one's"
                + (f" ({first.name})." if first.name else ".")
            )
        pipeline = builder.pipeline() if input_shape is None else static.fit(builder, input_shape)
        return replace(pipeline, origin=builder.origin)


def _build(config: ModelConfig, identity: Identity, dataset: datasets.Dataset) -> Builder:
    registry = Registry(identity.codebase, identity.generation)
    builder = Builder(registry.transform, dataset)
    builder.record(codebase=identity.codebase, is_legacy=identity.generation is Generation.V1)
    builder.run(dataset.transforms)
    if identity.generation is Generation.V2:
        unpadded = builder.bounds
        builder.apply(preprocessors.find(config, identity.codebase), registry.preprocessor)
        builder.record(pads_batch=builder.bounds is not unpadded)
    return builder


def _differs(
    config: ModelConfig, identity: Identity, dataset: datasets.Dataset, pipeline: Pipeline
) -> bool:
    try:
        return _build(config, identity, dataset).pipeline() != pipeline
    except FusegenError:
        return True
