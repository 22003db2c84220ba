"""Where fusegen's own files are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# A wheel holds the templates inside the package; a checkout holds them beside it.
TEMPLATES = next(
    folder for folder in (_PACKAGE / "templates", _PACKAGE.parent / "templates") if folder.is_dir()
)


def cache_dir() -> Path:
    """Return the folder for compiled kernels and loaded configs. It may not exist yet."""
    import platformdirs  # A saved kernel runs without it.

    root = os.environ.get("XDG_CACHE_HOME")
    return Path(root) / "fusegen" if root else platformdirs.user_cache_path("fusegen")
