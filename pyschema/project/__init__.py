"""From schemas to code that a program can use: configuration, generated files and `load`."""
