"""Limits on input. Each is far above what the OpenMMLab zoos hold: see docs/cli.md."""

import os

from fusegen.errors import FusegenError

FILE_BYTES = 8 << 20
NESTING = 64
YAML_ALIASES = 10_000
CONFIG_VALUES = 1_000_000
PICKLE_BYTES = 256 << 20
PICKLE_OPCODES = 2_000_000
INHERITANCE_DEPTH = 64
WORKER_BYTES = 4 << 30
WORKER_START_SECONDS = 120.0

TIMEOUT_VARIABLE = "FUSEGEN_CONFIG_TIMEOUT"
_CONFIG_SECONDS = 20.0
_A_DAY = 24 * 60 * 60


def config_seconds() -> float:
    """Return how long one config may run, with its bases."""
    text = os.environ.get(TIMEOUT_VARIABLE) or _CONFIG_SECONDS
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= _A_DAY:
        raise FusegenError(
            f"{TIMEOUT_VARIABLE} is {text!r}; set it to a number of seconds, up to {_A_DAY}"
        )
    return seconds
