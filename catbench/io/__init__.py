"""From files to columns of text, and back."""
