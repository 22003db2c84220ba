"""The `metadata_props` of an ONNX file. The graph and its weights are stepped over, unread."""

import mmap
from collections.abc import Iterator
from pathlib import Path

from fusegen.discover import files, limits
from fusegen.errors import SourceError

# Protocol buffers: a field's number, and the sizes of the wire types that have a fixed one.
_METADATA_PROPS, _KEY, _VALUE = 14, 1, 2
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_MOST_FIELDS = 100_000

_Buffer = bytes | mmap.mmap


def read_metadata(path: Path) -> dict[str, str]:
    if not files.is_file(path):
        raise SourceError("this is not a regular file", path)
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            spans = [span for number, span in _fields(data) if number == _METADATA_PROPS]
            if sum(span.stop - span.start for span in spans) > limits.FILE_BYTES:
                raise SourceError(f"its metadata is over {limits.FILE_BYTES >> 20} MiB", path)
            return dict(_entry(data[span]) for span in spans)
    except OSError as error:
        raise SourceError(f"cannot read the file: {error.strerror}", path) from None
    except (ValueError, IndexError, KeyError):
        raise SourceError("this is not an ONNX model, or it is cut short", path) from None


def _entry(data: bytes) -> tuple[str, str]:
    texts = {number: data[span].decode(errors="replace") for number, span in _fields(data)}
    return texts.get(_KEY, ""), texts.get(_VALUE, "")


def _fields(data: _Buffer) -> Iterator[tuple[int, slice]]:
    """Yield the number and the place of each field that holds bytes."""
    at = 0
    for _ in range(_MOST_FIELDS):
        if at == len(data):
            return
        tag, at = _varint(data, at)
        if tag & 7 == _VARINT:
            _, at = _varint(data, at)
        elif tag & 7 == _BYTES:
            size, start = _varint(data, at)
            if (at := start + size) <= len(data):
                yield tag >> 3, slice(start, at)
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
