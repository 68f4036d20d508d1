"""From columns of text to a Dataset: kinds, formats, the target, row identity and splits."""
