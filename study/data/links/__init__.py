"""Word links between a source and its translation."""
