"""Saved models, results, parameters and configs."""
