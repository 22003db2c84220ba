"""Front ends: what a config says about preprocessing, for each codebase."""
