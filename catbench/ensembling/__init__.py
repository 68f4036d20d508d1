"""Combine pipelines: which to try, in what order, and with what weights."""
