"""This package has the parts of `inspect`, `verify` and `diff` that serve any schema."""
