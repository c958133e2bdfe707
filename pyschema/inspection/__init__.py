"""The parts of `inspect` and `diff` that serve any schema: comparing, and printing what was found."""
