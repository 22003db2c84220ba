"""Source code from templates. Nothing here writes a file."""
