"""This package lets other libraries convert mirrors nested in their own classes."""
