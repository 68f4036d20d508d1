"""`compare`: which encoding and model work best, and whether the difference is real."""
