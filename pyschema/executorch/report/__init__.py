"""What is inside a file: as records, as tables for a terminal, and as a page."""
