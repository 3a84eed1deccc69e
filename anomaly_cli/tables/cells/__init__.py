"""The text of cells as numbers, units and times."""
