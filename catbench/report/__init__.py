"""Terminal, Markdown, CSV, HTML and plots."""
