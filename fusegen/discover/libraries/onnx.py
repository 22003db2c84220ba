"""An ONNX file's `metadata_props`, and its first input and output. Weights are stepped over."""

import mmap
from collections.abc import Iterator
from pathlib import Path

from fusegen.discover import files, limits
from fusegen.errors import SourceError

# Protocol buffers: a field's number, and the sizes of the wire types that have a fixed one.
_METADATA_PROPS, _KEY, _VALUE = 14, 1, 2
_GRAPH, _INPUT, _OUTPUT = 7, 11, 12
_SHAPE, _DIMENSION = (2, 1, 2), 1  # type.tensor_type.shape, and its dim
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_MOST_FIELDS = 1_000_000

_LENGTH_TAG = b"\x08"  # of dim_value, where a free axis has a dim_param

_Buffer = bytes | mmap.mmap
Axes = list[int | None]
"""The length of each axis, or None for one that is free."""


def read_metadata(path: Path) -> tuple[dict[str, str], Axes, Axes]:
    """Also return the axes of the first input and of the first output."""
    if not files.is_file(path):
        raise SourceError("this is not a regular file", path)
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            spans = list(_fields(data, slice(0, len(data)), _METADATA_PROPS))
            if sum(span.stop - span.start for span in spans) > limits.FILE_BYTES:
                raise SourceError(f"its metadata is over {limits.FILE_BYTES >> 20} MiB", path)
            texts = {_text(data, span, _KEY): _text(data, span, _VALUE) for span in spans}
            graph = _first(data, slice(0, len(data)), _GRAPH)
            return texts, _axes(data, graph, _INPUT), _axes(data, graph, _OUTPUT)
    except OSError as error:
        raise SourceError(f"cannot read the file: {error.strerror}", path) from None
    except (ValueError, IndexError, KeyError):
        raise SourceError("this is not an ONNX model, or it is cut short", path) from None


def _text(data: _Buffer, entry: slice, number: int) -> str:
    return data[_first(data, entry, number)].decode(errors="replace")


def _axes(data: _Buffer, graph: slice, role: int) -> Axes:
    return [
        _varint(data, axis.start + 1)[0] if data[axis][:1] == _LENGTH_TAG else None
        for axis in _fields(data, _first(data, graph, role, *_SHAPE), _DIMENSION)
    ]


def _first(data: _Buffer, message: slice, *numbers: int) -> slice:
    """Follow fields into nested messages. One that is absent is empty."""
    for number in numbers:
        message = next(_fields(data, message, number), slice(0, 0))
    return message


def _fields(data: _Buffer, message: slice, number: int) -> Iterator[slice]:
    """Yield the place of each of a message's fields with this number that holds bytes."""
    at = message.start
    for _ in range(_MOST_FIELDS):
        if at == message.stop:
            return
        if at > message.stop:
            raise ValueError("a field is longer than its message")
        tag, at = _varint(data, at)
        if tag & 7 == _VARINT:
            _, at = _varint(data, at)
        elif tag & 7 == _BYTES:
            size, start = _varint(data, at)
            if (at := start + size) <= message.stop and tag >> 3 == number:
                yield slice(start, at)
        else:
            at += _FIXED_SIZES[tag & 7]
    raise ValueError("too many fields")


def _varint(data: _Buffer, at: int) -> tuple[int, int]:
    value = 0
    for i in range(10):
        value |= (data[at + i] & 0x7F) << 7 * i
        if data[at + i] < 0x80:
            return value, at + i + 1
    raise ValueError("too long a number")
