"""Splits, jobs, worker processes and the cache."""
