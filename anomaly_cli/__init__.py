"""Find the rows of a CSV file that are not normal."""

__version__ = "0.2.0"
