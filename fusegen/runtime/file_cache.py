"""A folder of compiled files that processes share. Anything in it may be deleted at any time."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

MAX_BYTES = 512 << 20
_BLOCK_BYTES = 4096
_LEFTOVER_SECONDS = 24 * 3600


@dataclass(frozen=True)
class FileCache:
    folder: Path

    def get(self, path: Path) -> bytes | None:
        """Loading a truncated binary kills the process, so each file has its digest beside it."""
        try:
            content, digest = path.read_bytes(), path.with_suffix(".sha256").read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return content if _digest(content) == digest else None

    def put(self, path: Path, content: bytes) -> None:
        """Keep the file if the folder allows it. The files used least recently make room."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            (partial := path.with_suffix(f".{os.urandom(4).hex()}.partial")).write_bytes(content)
            path.with_suffix(".sha256").write_bytes(_digest(content))
            partial.replace(path)
            self._prune()

    @contextmanager
    def locked(self, path: Path) -> Iterator[None]:
        """The lock only saves compiling a file twice, so work goes on where there can be none."""
        from filelock import FileLock

        with ExitStack() as stack:
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(path.with_suffix(".lock")))
            yield

    def _prune(self) -> None:
        """A file goes together with its digest and its lock, which have the same stem."""
        groups: dict[str, list[tuple[Path, os.stat_result]]] = {}
        for path in self.folder.iterdir():
            with suppress(OSError):
                groups.setdefault(path.name.partition(".")[0], []).append((path, path.stat()))
        ages = {stem: time.time() - max(s.st_mtime for _, s in groups[stem]) for stem in groups}
        total = 0
        for stem in sorted(groups, key=ages.__getitem__):
            total += sum(max(status.st_size, _BLOCK_BYTES) for _, status in groups[stem])
            is_whole = any(path.suffix in (".so", ".o") for path, _ in groups[stem])
            if total > MAX_BYTES or not (is_whole or ages[stem] < _LEFTOVER_SECONDS):
                for path, _ in groups[stem]:
                    shutil.rmtree(path, True) if path.is_dir() else path.unlink(missing_ok=True)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
