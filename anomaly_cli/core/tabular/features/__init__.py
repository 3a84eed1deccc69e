"""From columns to what a detector sees: categories, logarithms and scaling."""
