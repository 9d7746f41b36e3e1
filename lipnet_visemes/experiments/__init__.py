"""The experiments, from a corpus to a run folder."""
