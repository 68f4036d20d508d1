"""Encoders: one family a file, listed in `registry`."""
