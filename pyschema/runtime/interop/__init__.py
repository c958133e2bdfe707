"""Other libraries that convert mirrors nested in their own classes."""
