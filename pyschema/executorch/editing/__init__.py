"""Changing a program's methods, and taking its parts out, without exporting it again."""
