"""What the runtime needs of a program or a data file, checked before it gets there."""
