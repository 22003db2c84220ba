"""Timing a kernel beside the unfused path."""
