"""All that a model takes, as data. runtime/model_inputs.py builds it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelInputs:
    pixel_key: str
