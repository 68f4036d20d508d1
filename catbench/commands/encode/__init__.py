"""`encode`: fit an encoder or load one, and write tables through it."""
