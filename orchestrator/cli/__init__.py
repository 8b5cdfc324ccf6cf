"""One module per command. Each parses its arguments, calls the core and prints the result."""
