"""The types of a call's arguments. Only a type checker imports this."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypedDict, TypeVar

from numpy.typing import NDArray

Out = TypeVar("Out")


class _PillowImage(Protocol):
    def getbands(self) -> Any: ...


class _VideoFrame(Protocol):
    def to_ndarray(self) -> Any: ...


class _File(Protocol):
    def read(self, size: int, /) -> bytes: ...


_Encoded: TypeAlias = bytes | bytearray | memoryview | _File
HostImage: TypeAlias = (
    NDArray[Any] | tuple[NDArray[Any], ...] | _PillowImage | _VideoFrame | _Encoded
)
"""What is on the CPU by its type. A torch tensor may be anywhere, and a path may be a point
cloud's, since a type checker takes most results of `load` for a Kernel."""
_Item: TypeAlias = HostImage | str | PathLike[str]
HostImages: TypeAlias = NDArray[Any] | Sequence[_Item] | Iterator[_Item]


class CallKeywords(TypedDict, total=False):
    stream: Any
    matrix: str | None
    full_range: bool | None
    rotate: bool | None
