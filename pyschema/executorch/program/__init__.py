"""Programs (.pte): reading, writing, building and moving their weights."""
