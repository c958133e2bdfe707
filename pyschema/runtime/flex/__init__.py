"""FlexBuffers, the format of FlatBuffers that has no schema."""
