"""`suite`: compare on many tables, and rank the encodings over them."""
