"""How wide the slow tests go. FUSEGEN_THOROUGH=1 adds what would not fit the time that CI has."""

import os

THOROUGH = bool(os.environ.get("FUSEGEN_THOROUGH"))
# For tests of what surrounds a kernel. Its vector code takes most of the time to compile.
NO_VECTORS = () if THOROUGH else ("-DFUSEGEN_SIMD=0",)


def examples(quick):
    """Return how many cases a property test draws."""
    return 5 * quick if THOROUGH else quick


def thorough_only(*cases):
    return cases if THOROUGH else ()
