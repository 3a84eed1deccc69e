"""From what was expected to a score and a severity.

    readings → levels → deviations → statistics → a score, and the rules that open incidents

`stages.py` runs these in turn. What `fit` froze is the `Profile`, and what moves on is the `Memory`.
"""
