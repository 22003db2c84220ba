"""Replace one file in one step: a reader, or a kill, finds the old bytes or the new."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fusegen.errors import OutputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into an OutputError."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write ({error.strerror or error}); fix that and run the command again", path
        ) from error


def stage(temporary: Path, content: bytes, destination: Path) -> None:
    """Write a new file that can be renamed to `destination`, with the access rights it has now."""
    with temporary.open("xb") as file:
        with suppress(FileNotFoundError):
            _copy_access(destination.stat(), temporary)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems report a full disk no sooner than this


def write_if_changed(path: Path, content: bytes) -> bool:
    """Give a file this content, through any symlink, and return whether that changed it."""
    with writing(path):
        target = Path(os.path.realpath(path))
        with suppress(FileNotFoundError):
            if target.read_bytes() == content:
                return False
        temporary = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
        try:
            stage(temporary, content, target)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    return True


def _copy_access(old: os.stat_result, temporary: Path) -> None:
    # Only root may give a file away, and some file systems have neither owners nor modes.
    if hasattr(os, "chown"):
        for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(temporary, user, group)
    with suppress(PermissionError):
        temporary.chmod(stat.S_IMODE(old.st_mode))
