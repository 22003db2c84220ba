"""An ONNX file's `metadata_props`, and whether its size is free. Weights are stepped over."""

import mmap
from collections.abc import Iterator
from pathlib import Path

from fusegen.discover import files, limits
from fusegen.errors import SourceError

# Protocol buffers: a field's number, and the sizes of the wire types that have a fixed one.
_METADATA_PROPS, _KEY, _VALUE = 14, 1, 2
_GRAPH, _INPUT, _OUTPUT = 7, 11, 12
_SHAPE, _DIMENSION, _NAME = (2, 1, 2), 1, 2  # type.tensor_type.shape, dim and dim_param
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_MOST_FIELDS = 1_000_000

_Buffer = bytes | mmap.mmap


def read_metadata(path: Path) -> tuple[dict[str, str], bool | None]:
    """Also return whether the graph is dynamic, or None if it gives no shapes."""
    if not files.is_file(path):
        raise SourceError("this is not a regular file", path)
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            spans = list(_fields(data, slice(0, len(data)), _METADATA_PROPS))
            if sum(span.stop - span.start for span in spans) > limits.FILE_BYTES:
                raise SourceError(f"its metadata is over {limits.FILE_BYTES >> 20} MiB", path)
            texts = {_text(data, span, _KEY): _text(data, span, _VALUE) for span in spans}
            return texts, _is_dynamic(data)
    except OSError as error:
        raise SourceError(f"cannot read the file: {error.strerror}", path) from None
    except (ValueError, IndexError, KeyError):
        raise SourceError("this is not an ONNX model, or it is cut short", path) from None


def _text(data: _Buffer, entry: slice, number: int) -> str:
    return data[_first(data, entry, number)].decode(errors="replace")


def _is_dynamic(data: _Buffer) -> bool | None:
    """Ultralytics goes by the first output's batch axis. The input must take any width, too."""
    graph = _first(data, slice(0, len(data)), _GRAPH)
    images, result = (_named_axes(data, _first(data, graph, each)) for each in (_INPUT, _OUTPUT))
    return result[0] and images[-1] if images and result else None


def _named_axes(data: _Buffer, tensor: slice) -> list[bool]:
    axes = _fields(data, _first(data, tensor, *_SHAPE), _DIMENSION)
    return [any(_fields(data, axis, _NAME)) for axis in axes]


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
