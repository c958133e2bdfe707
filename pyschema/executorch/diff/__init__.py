"""What differs between two programs, data files or traces."""
