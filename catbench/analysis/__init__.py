"""Pure functions from records to ranks, tests and verdicts."""
