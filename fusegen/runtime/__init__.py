"""Running generated kernels from Python: compiling, caching and calling them."""
