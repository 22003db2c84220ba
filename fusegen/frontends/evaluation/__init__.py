"""match="eval": from a model's config to the tensor that its codebase evaluated it with."""

from fusegen.discover.configs.reader import ModelConfig
from fusegen.discover.identity import Generation, Identity, identify
from fusegen.errors import FusegenError, UnsupportedError, blaming
from fusegen.frontends import datasets
from fusegen.frontends.evaluation import preprocessors, protocol, static
from fusegen.frontends.evaluation.codebases import Registry
from fusegen.frontends.evaluation.draft import Draft
from fusegen.frontends.evaluation.preprocessors import inputs
from fusegen.ir.pipeline import Pipeline

__all__ = ["inputs", "lower"]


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
        draft = _draft(config, identity, first)
        protocol.describe(config.values, draft)
        if any(_disagrees(config, identity, other, draft.pipeline()) for other in others):
            draft.note(
                "The test data sets have different pipelines; this is the first one's"
                + (f" ({first.name})." if first.name else ".")
            )
        return draft.pipeline() if input_shape is None else static.fit(draft, input_shape)


def _draft(config: ModelConfig, identity: Identity, dataset: datasets.Dataset) -> Draft:
    registry = Registry(identity.codebase, identity.generation)
    draft = Draft(registry.transform, dataset)
    draft.run(dataset.transforms)
    if identity.generation is Generation.V2:
        draft.apply(preprocessors.find(config, identity.codebase), registry.preprocessor)
    return draft


def _disagrees(
    config: ModelConfig, identity: Identity, dataset: datasets.Dataset, pipeline: Pipeline
) -> bool:
    try:
        return _draft(config, identity, dataset).pipeline() != pipeline
    except FusegenError:
        return True
