"""What a caller may choose about a library's preprocessing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LibraryOptions:
    """`fusegen.load` describes each field."""

    backend: str | None = None
    test_size: bool = False
    rect: bool | None = None
    input_shape: tuple[int, int] | None = None
    is_eval_by_name: bool = False
    """The caller gave match="eval"."""
    modality: str | None = None
