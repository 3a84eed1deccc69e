"""Series: what was expected at each time, statistics of what is left, and a calibrated score.

Arrays here have the shape (groups, features, rows), with each group's rows in the order in which they came.
Many series are worked on together, so that a fleet costs what one long series does.
"""
