"""How a command ends: its exit status, and errors without a traceback."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

import click

from fusegen.cli import terminal
from fusegen.errors import FusegenError, OptionError, UsageError, WrongResultError


class Status(IntEnum):
    """Exit statuses besides 0, and Click's 2 for wrong usage. See docs/cli.md."""

    ERROR = 1
    NOT_FUSED = 3
    CHECK_FAILED = 4
    INTERRUPTED = 130


def fail(message: str, status: Status = Status.ERROR) -> NoReturn:
    terminal.error(message)
    raise click.exceptions.Exit(status)


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise  # Click knows what to do with these
    except UsageError as error:
        raise click.UsageError(_with_flags(error.cause)) from None
    except WrongResultError as error:
        fail(str(error), Status.CHECK_FAILED)
    except KeyboardInterrupt:
        fail("interrupted", Status.INTERRUPTED)
    except Exception as error:
        if os.environ.get("FUSEGEN_DEBUG"):
            raise
        fail(_describe(error))


def _describe(error: Exception) -> str:
    if isinstance(error, OptionError):
        return str(FusegenError(_with_flags(error.cause), error.file))
    if isinstance(error, FusegenError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and "fusegen" not in str(error.name):
        return f"{error.name} is not installed; install fusegen again without --no-deps"
    if isinstance(error, OSError) and error.strerror:
        return str(FusegenError(error.strerror, error.filename))
    return (
        f"a bug in fusegen ({type(error).__name__}: {error}); "
        "run again with FUSEGEN_DEBUG=1 for a traceback to report"
    )


def _with_flags(cause: str) -> str:
    """Respell `dry_run` as --dry-run, and `match='sdk'` as --match sdk."""
    cause = cause.replace("`aliases`", "`alias`")
    flag = re.compile(r"`(\w+)(?:='(\w+)')?`")
    return flag.sub(lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".strip(), cause)
