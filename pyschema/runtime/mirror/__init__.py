"""What a mirror is made of: base classes, declarations and markers, and how its values compare and print."""
