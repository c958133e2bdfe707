"""Where the bytes of a file of any schema go."""
