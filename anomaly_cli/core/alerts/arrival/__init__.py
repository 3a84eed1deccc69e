"""Rows as they arrive: which are new, and what time it is by them."""
