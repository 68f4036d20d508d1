"""Saved models and results, with format versions."""
