"""Parts of a run's report that only some runs have."""
