"""From a Matrix to predictions. Families are listed in `registry`."""
