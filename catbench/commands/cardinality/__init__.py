"""`cardinality`: how encodings hold up in a decision tree as a column gains levels."""
