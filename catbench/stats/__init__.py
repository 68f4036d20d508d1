"""Pure functions from losses to verdicts, gates and ranks."""
