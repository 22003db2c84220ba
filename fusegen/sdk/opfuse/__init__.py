"""CVFusion's OpFuse as a second generator. See docs/sdk.md."""

from fusegen.sdk.opfuse.generator import OpFuseGenerator
from fusegen.sdk.opfuse.program import find_opfuse

__all__ = ["OpFuseGenerator", "find_opfuse"]
