"""The intermediate representation: what a pipeline computes, with nothing of how."""
