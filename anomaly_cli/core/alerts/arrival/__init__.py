"""Rows as they arrive: in what order to take them, which are new, and what time it is by them."""
