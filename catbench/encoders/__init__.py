"""From a Dataset to a Matrix. Methods are listed in `registry`."""
