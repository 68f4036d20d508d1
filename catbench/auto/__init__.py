"""The method `auto`: it chooses each column's encoding for a model."""
