"""How large a schema may be. docs/schemas.md states these."""

FILE_BYTES = 8 << 20
INCLUDE_DEPTH = 200
NAMESPACE_DEPTH = 64
STRUCT_DEPTH = 64
STRUCT_BYTES = 1 << 20
TABLE_SLOTS = 32765
"""A vtable states its size in 16 bits, so it can hold no more slots than this."""
STRUCT_ALIGNMENT = 32
VECTOR_ALIGNMENT = 1 << 16
FAULTS = 100
