"""From what was expected to a score and a severity.

    readings → deviations → statistics → a score, and the rules that open incidents

`following.py` runs these in turn, and `training.py` measures the usual size of each. What `fit` froze is
the `Profile`, and what moves on is the `Memory`.
"""
