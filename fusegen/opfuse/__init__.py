"""CVFusion's OpFuse as a second generator. See docs/opfuse.md."""

from fusegen.opfuse.generator import OpFuseGenerator
from fusegen.opfuse.program import find_opfuse

__all__ = ["OpFuseGenerator", "find_opfuse"]
