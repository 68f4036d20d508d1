"""`submit-format`: write and check a competition file."""
