"""`train`: score one pipeline, and fit it on all rows."""
