"""Selective build: which operators and dtypes programs need, and whether kernels supply them."""
