"""`explain`, and the reasons that `predict` gives."""
