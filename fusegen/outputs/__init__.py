"""Generated files on disk: written atomically and only on change, and removed when stale."""

from fusegen.outputs.atomic import write_if_changed
from fusegen.outputs.changes import Changes
from fusegen.outputs.folder import OutputFolder

__all__ = ["Changes", "OutputFolder", "write_if_changed"]
