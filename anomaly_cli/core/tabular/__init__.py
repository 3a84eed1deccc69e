"""Models of rows that are judged one by one, with no regard to time."""
