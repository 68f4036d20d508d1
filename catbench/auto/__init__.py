"""The method `auto`: it fits models to choose each column's encoding."""
