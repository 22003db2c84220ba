"""The way from what a caller gives to a Frame, by the rules of the model's library."""
