"""The decision-tree study: how encodings hold up as a column gains levels."""
