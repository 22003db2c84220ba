"""Run configs in isolated worker processes, and cache their values."""
