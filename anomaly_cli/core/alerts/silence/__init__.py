"""Groups, columns and whole inputs that have stopped reporting.

patience.py      how long each may be quiet: start here
groups.py        a group, timed by the rows of the others
columns.py       a column, timed by the rows of its group
roll.py          who is waited for, and what a refit does to that
stage.py         groups and columns as events
departures.py    the incidents of a group that is gone
gaps.py          the whole input, timed by its own rows once they are back
stall.py         and by the wall clock meanwhile
whole_input.py   those two as events
"""
