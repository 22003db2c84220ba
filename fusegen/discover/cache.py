"""The cache of parsed configs and metafiles. A damaged entry is only a miss."""

import os
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from fusegen import locations
from fusegen._version import __version__
from fusegen.discover import dependencies

_FORMAT = 1


class Cache:
    """One file for each key: a line with a version and a checksum, then the payload."""

    def __init__(self, section: str, code: Iterable[Path] = ()) -> None:
        """An entry holds only for the code that made it: this package's, and the files `code`."""
        self._folder = locations.cache_dir() / section
        self._version = _version_of(tuple(code))

    def get(self, key: str) -> bytes | None:
        try:
            with self._entry(key).open("rb", buffering=0) as file:
                header, _, payload = file.readall().partition(b"\n")
        except OSError:
            return None
        return payload if header == self._header(key, payload) else None

    def put(self, key: str, payload: bytes) -> None:
        scratch = self._folder / f"{os.urandom(16).hex()}.tmp"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch.write_bytes(self._header(key, payload) + b"\n" + payload)
            scratch.replace(self._entry(key))
        except OSError:
            with suppress(OSError):
                scratch.unlink()

    def _entry(self, key: str) -> Path:
        return self._folder / dependencies.digest(os.fsencode(key))

    def _header(self, key: str, payload: bytes) -> bytes:
        checksum = zlib.crc32(payload, zlib.crc32(os.fsencode(key)))
        return f"fusegen-cache {_FORMAT} {self._version} {checksum:08x}".encode()


@cache
def _version_of(code: tuple[Path, ...]) -> str:
    sources = sorted([*Path(__file__).parent.rglob("*.py"), *code])
    contents = [dependencies.answer(dependencies.file_question(path)) for path in sources]
    return dependencies.digest(repr([__version__, sys.version_info[:2], contents]).encode())
