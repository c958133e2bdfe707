"""This package reads and writes FlexBuffers, the format of FlatBuffers that has no schema."""
