"""Holding a compiled kernel against a reference, bit for bit."""
