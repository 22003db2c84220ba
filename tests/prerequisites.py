"""Outside programs that tests need."""

import importlib
import os
import platform
import shutil

import pytest


def missing(reason):
    """Skip for users. CI installs every tool, so there a missing one is a failure."""
    if os.environ.get("FUSEGEN_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(program):
    """Return the path of a program."""
    return shutil.which(program) or missing(f"{program} is not installed")


def require_module(name):
    """Return an optional package, such as torch."""
    try:
        return importlib.import_module(name)
    except ImportError:
        if name.startswith("spconv") and platform.machine() != "x86_64":
            pytest.skip("spconv has no build for this processor")
        return missing(f"{name} is not installed")
