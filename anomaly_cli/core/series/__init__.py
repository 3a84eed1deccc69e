"""What was expected at this time: counters, seasons and levels, and a control chart on what they leave.

Arrays here have the shape (groups, features, rows), with each group's rows oldest first. Series that
have the same shape are worked on together, so that a fleet costs what one long series does.
"""
