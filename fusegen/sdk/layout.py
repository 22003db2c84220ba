"""Where the MMDeploy SDK's build looks for sources."""

from collections.abc import Mapping

from fusegen.emit.render import SUFFIXES, headers_of


def path_for(device: str, name: str) -> str:
    return f"{device}_kernel/{name}"


def laid_out(tag: str, sources: Mapping[str, str]) -> dict[str, str]:
    """Return each device's source and its headers, by their paths in the output folder."""
    return {
        path_for(device, name): text
        for device, source in sources.items()
        for name, text in {tag + SUFFIXES[device]: source, **headers_of(source)}.items()
    }
