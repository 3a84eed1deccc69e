"""From forecasts to incidents.

life.py       every transition of an incident: start here
policy.py     the numbers that those depend on
symptom.py    one abnormal column: pending, firing or accepted
course.py     where that column has gone: back, to a new level, far away, or still on its way
readings.py   what the detector and the rules say of each cell
limits.py     how near a column is to a limit of the rules file
state.py      what is remembered
stage.py      picks out the rows that are not calm
"""

from anomaly_cli.core.alerts.incidents.stage import Incidents
from anomaly_cli.core.alerts.incidents.state import open_in

__all__ = ["Incidents", "open_in"]
