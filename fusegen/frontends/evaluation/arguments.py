"""A transform's settings, read as the arguments of a Python constructor."""

from fusegen.discover.nesting import inner_steps
from fusegen.frontends.settings import Settings


class Arguments(Settings):
    """Unlike in the SDK's JSON, an explicit None does not select the default."""

    def is_none(self, key: str) -> bool:
        return key in self._values and not self.has(key)

    def flag(self, key: str, default: bool) -> bool:
        return not self.is_none(key) and super().flag(key, default)

    def positive(self, key: str, default: float | None = None) -> float:
        if (value := self.number(key, default)) <= 0:
            raise self.invalid(key, "above zero")
        return value

    def skip(self, *keys: str) -> None:
        """Accept keys that cannot change the image."""
        self._read.update(keys)

    def skip_all(self) -> None:
        self._read.update(self._values)

    def inner_types(self) -> list[str]:
        """Return the types of the steps that this one wraps."""
        return list(dict.fromkeys(str(step["type"]) for step in inner_steps(self._values)))
