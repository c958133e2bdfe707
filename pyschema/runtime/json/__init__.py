"""This package turns values into JSON text or dicts, and back."""
