"""Library estimators: one family a file, listed in `registry`."""
