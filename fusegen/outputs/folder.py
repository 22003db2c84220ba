"""A folder of generated files, which may hold the user's files too."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from fusegen.errors import OutputError
from fusegen.outputs.atomic import stage, writing
from fusegen.outputs.changes import Changes, FolderUpdate, plan_update
from fusegen.outputs.manifest import Manifest, digest, is_plain_name, read_manifest

LOCK = ".fusegen.lock"
STAGING = ".fusegen-staging"
LOCK_WAIT_SECONDS = 120
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class OutputFolder:
    """Makes a folder hold the given files, and no others of fusegen's."""

    root: Path
    manifest: str = "fusegen-manifest.json"
    """Sets of files with different manifests share a folder without removing each other."""
    keep: bool | Collection[str] = False
    """Leave the files of earlier runs in place: all of them, or these."""
    force: bool = False
    """Overwrite generated files that someone has edited."""
    users: Mapping[str, list[str]] | None = None
    """For the manifest: the configs that each kernel serves."""

    def read_manifest(self) -> Manifest:
        with self._reading():
            return read_manifest(self.root / self.manifest)

    def compare(self, files: Mapping[str, str | bytes]) -> Changes:
        """Return what `update` would do, and write nothing."""
        return self._plan(files).changes

    def update(self, files: Mapping[str, str | bytes]) -> Changes:
        """Write the files, by relative POSIX path, that differ, and remove the stale ones."""
        # Looking first lets a read-only folder pass. What looks wrong may be another run's
        # unfinished work, so it is looked at again under the lock.
        changes = self.compare(files)
        if changes.up_to_date and not (self.root / STAGING).exists():
            if self.read_manifest().users != self.users:
                with suppress(OutputError), self._locked():
                    self._apply(self._plan(files), files)
            return changes
        with self._locked():
            plan = self._plan(files)
            self._refuse_overwrites(plan.changes)
            self._apply(plan, files)
        return plan.changes

    def _plan(self, files: Mapping[str, str | bytes]) -> FolderUpdate:
        for name in files:
            if not is_plain_name(name):
                raise OutputError(f"{name!r} is not a plain path inside this folder", self.root)
        wanted = {name: digest(_encoded(text)) for name, text in files.items()}
        before = self.read_manifest()
        with self._reading():
            plan = plan_update(self.root, wanted, before, keep=self._keeps, force=self.force)
        return replace(plan, after=replace(plan.after, users=self.users))

    def _keeps(self, name: str) -> bool:
        return self.keep if isinstance(self.keep, bool) else name in self.keep

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"cannot read the output folder ({error.strerror}); fix that or choose another",
                error.filename or self.root,
            ) from error

    def _refuse_overwrites(self, changes: Changes) -> None:
        if changes.foreign:
            raise OutputError(
                f"fusegen did not write {_some(changes.foreign)}, so it wrote nothing; "
                "move what is in the way, or choose another folder",
                self.root,
            )
        if changes.edited:
            raise OutputError(
                f"someone edited {_some(changes.edited)}, so fusegen wrote nothing; "
                "save the edits elsewhere, then pass --force to overwrite them",
                self.root,
            )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            with writing(self.root):
                self.root.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.root / LOCK, timeout=LOCK_WAIT_SECONDS))
                except Timeout:
                    raise OutputError(
                        f"another fusegen has held this folder for {LOCK_WAIT_SECONDS} s; "
                        "let it finish or end it",
                        self.root,
                    ) from None
            yield

    def _apply(self, plan: FolderUpdate, files: Mapping[str, str | bytes]) -> None:
        """Stage everything before the first rename, so that a full disk changes nothing."""
        staging = self.root / STAGING
        shutil.rmtree(staging, ignore_errors=True)  # a killed run leaves it
        steps = [
            (self.manifest, plan.during.to_bytes()),
            *((name, _encoded(files[name])) for name in plan.changes.written),
            (self.manifest, plan.after.to_bytes()),
        ]
        moves = [(staging / str(index), self.root / name) for index, (name, _) in enumerate(steps)]
        try:
            for (staged, path), (_, content) in zip(moves, steps, strict=True):
                with writing(path):
                    staging.mkdir(exist_ok=True)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    stage(staged, content, path)
            for staged, path in moves[:-1]:
                _move(staged, path)
            for name in plan.changes.removed:
                self._remove(name)
            _move(*moves[-1])
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _remove(self, name: str) -> None:
        with writing(self.root / name):
            (self.root / name).unlink(missing_ok=True)
        with suppress(OSError):  # rmdir stops at the first folder that holds something
            for folder in PurePosixPath(name).parents[:-1]:
                (self.root / folder).rmdir()


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _move(staged: Path, path: Path) -> None:
    with writing(path):
        staged.replace(path)


def _some(names: list[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
