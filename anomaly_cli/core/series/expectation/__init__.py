"""What was expected of each series at each time. It is frozen at `fit`, and holds no state.

    value → scale (growth, trend) → a centre, which is the sum of the patterns, and a spread round it

Arrays are (groups, features, rows). A line is one feature of one group.
"""

from anomaly_cli.core.series.expectation.learning import learn_expectation
from anomaly_cli.core.series.expectation.model import Expectation, Expected

__all__ = ["Expectation", "Expected", "learn_expectation"]
