"""The MACs and parameters of a torch model."""
