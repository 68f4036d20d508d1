"""Search for parameters, and read the file that a search leaves."""
