"""Time a kernel beside the unfused path."""
