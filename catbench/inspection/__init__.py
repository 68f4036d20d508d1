"""The `inspect` command: what was decided about a table, and a config that fixes it."""
