"""The `encode` command: fit an encoder or load one, and write tables through it."""
