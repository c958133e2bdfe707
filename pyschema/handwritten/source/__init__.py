"""This package reads classes from their source, and tells what only running it would settle."""
