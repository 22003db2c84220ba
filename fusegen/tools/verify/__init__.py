"""Compare a compiled kernel with a reference, bit for bit."""
