"""One short module per command: parse, call, render. Heavy imports happen inside the command."""
