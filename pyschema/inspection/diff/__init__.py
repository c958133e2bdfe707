"""What differs between two values, buffers or arrays of any schema."""
