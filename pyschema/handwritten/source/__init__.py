"""Reading classes from their source, and telling what only running it would settle."""
