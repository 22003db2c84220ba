"""What a model and its preprocessing cost: operations, bytes and parameters."""
