"""Moving and replacing the weights of programs and data files."""
