"""This package moves and replaces the weights of programs and data files."""
