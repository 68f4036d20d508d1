"""The public API: one module or folder per verb."""
