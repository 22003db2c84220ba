"""Keeps what was read from each config and metafile. Any fault in it is only a miss."""

import os
import sys
import uuid
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from fusegen import locations
from fusegen._version import __version__
from fusegen.discover import codebases, facts

_FORMAT = 1


class Cache:
    """One file for each source file: a line with a version and a checksum, then the payload."""

    def __init__(self, section: str) -> None:
        self._folder = locations.cache_dir() / section

    def get(self, source: Path) -> bytes | None:
        try:
            with self._entry(source).open("rb", buffering=0) as file:
                header, _, payload = file.readall().partition(b"\n")
        except OSError:
            return None
        return payload if header == _header(source, payload) else None

    def put(self, source: Path, payload: bytes) -> None:
        scratch = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch.write_bytes(_header(source, payload) + b"\n" + payload)
            scratch.replace(self._entry(source))
        except OSError:
            with suppress(OSError):
                scratch.unlink()

    def _entry(self, source: Path) -> Path:
        return self._folder / facts.digest(os.fsencode(source))


def _header(source: Path, payload: bytes) -> bytes:
    checksum = zlib.crc32(payload, zlib.crc32(os.fsencode(source)))
    return f"fusegen-cache {_FORMAT} {_reader_version()} {checksum:08x}".encode()


@cache
def _reader_version() -> str:
    """Identify the code that reads configs, without the half second of importing mmengine."""
    mmengine = codebases.installed_folder("mmengine")
    sources = sorted(Path(__file__).parent.glob("*.py"))
    sources += [mmengine / "version.py"] if mmengine else []
    contents = [facts.answer(facts.file_question(path)) for path in sources]
    return facts.digest(repr([__version__, sys.version_info[:2], contents]).encode())
