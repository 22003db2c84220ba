"""hf://OWNER/NAME[@REVISION]: a model on the Hugging Face hub. Only its small files are fetched."""

import re
from pathlib import Path

from fusegen.discover.libraries.reader import FILE_NAMES, model_files
from fusegen.errors import SourceError, ToolError

# A Path has folded the two slashes into one.
_ADDRESS = re.compile(r"hf://?(?P<name>[^@]*?)/?(?:@(?P<revision>.+))?", re.IGNORECASE)


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None


def fetch(address: str) -> Path:
    """Return the model's file in the hub's cache."""
    parts = _ADDRESS.fullmatch(address)
    assert parts
    name = f"hf://{parts['name']}"
    try:
        import huggingface_hub
    except ImportError:
        raise ToolError(
            "this needs the hub's client; run: pip install huggingface_hub", name
        ) from None
    try:
        folder = huggingface_hub.snapshot_download(
            parts["name"], revision=parts["revision"], allow_patterns=list(FILE_NAMES)
        )
    except Exception as error:  # Its errors come from several HTTP libraries, by release.
        raise SourceError(f"cannot fetch it: {' '.join(str(error).split())}", name) from None
    if found := model_files(Path(folder)):
        return found[0]
    raise SourceError(
        "it has no preprocessor_config.json, timm config.json or metadata.yaml; download the "
        "model's export, and name that",
        name,
    )
