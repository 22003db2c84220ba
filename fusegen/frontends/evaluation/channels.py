"""The number of channels that a model takes. With `color_type="unchanged"`, no step says."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fusegen.errors import SourceError, UnsupportedError
from fusegen.frontends.datasets import section
from fusegen.frontends.settings import is_integer

_FIRST_LAYERS = ("backbone", "generator", "image_encoder", "preprocessor")


@dataclass(frozen=True)
class Channels:
    """What a config says of the number."""

    statistics: frozenset[int] = frozenset()
    """The length of each `mean` and `std`."""
    in_channels: int | None = None

    @classmethod
    def of(cls, model: Mapping[str, Any], *steps: object) -> "Channels":
        keys = ("in_channels", "in_chans")
        given = (section(model, part).get(key) for part in _FIRST_LAYERS for key in keys)
        return cls(frozenset(_lengths(list(steps))), next(filter(is_integer, given), None))

    def count(self) -> int:
        """A single mean is broadcast, so it means gray only if nothing else gives the number."""
        counts = self.statistics - {1} | ({self.in_channels} if self.in_channels else set())
        if len(counts) > 1:
            raise SourceError(
                "the image is loaded unchanged, but mean, std and in_channels disagree on its "
                f"channels: {' or '.join(map(str, sorted(counts)))}"
            )
        count = min(counts or self.statistics or {3})
        if count not in (1, 3, 4):
            raise UnsupportedError(f"the model takes {count} channels; a kernel takes 1, 3 or 4")
        return count


def _lengths(part: object) -> Iterator[int]:
    if isinstance(part, Mapping):
        yield from (len(part[key]) for key in ("mean", "std") if isinstance(part.get(key), list))
        part = [part.get("transforms"), part.get("data_preprocessor")]
    for child in part if isinstance(part, list) else ():
        yield from _lengths(child)
