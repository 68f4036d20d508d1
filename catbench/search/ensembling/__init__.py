"""Which pipelines to try, in what order, and with what weights."""
