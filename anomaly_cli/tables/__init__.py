"""A source becomes blocks of typed columns, through pandas."""
