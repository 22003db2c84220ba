"""A bfloat16 kernel without torch. Its results are held as bits, and shown as float32."""

from dataclasses import replace

import numpy as np

from fusegen.ir.encoding import Program
from fusegen.reference.pixels import Pixels


def as_bits(program: Program) -> Program:
    return replace(program, dtype="uint16") if program.dtype == "bfloat16" else program


def values_of(program: Program, stored: Pixels) -> Pixels:
    if program.storage != np.uint16:
        return stored
    values: Pixels = (stored.astype(np.uint32) << 16).view(np.float32)
    return values


def stored_as(program: Program, values: Pixels) -> Pixels:
    """Undo `values_of`."""
    if program.dtype != "bfloat16":
        return values
    bits: Pixels = (values.view(np.uint32) >> 16).astype(np.uint16)
    return bits


def for_python(program: Program) -> Program:
    """Return the program whose `model_inputs` are compared: in float32 where NumPy has no type."""
    return replace(program, dtype="float32") if program.dtype == "bfloat16" else program
