"""The report on a series: its incidents."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.words import duration_words
from anomaly_cli.output.charts import bands, fleet
from anomaly_cli.output.dates import SHORTEST_MONTH, period
from anomaly_cli.output.events import groups_noun, silent_words
from anomaly_cli.output.reasons import sentence
from anomaly_cli.output.recording import Recording, charted
from anomaly_cli.output.recording.incident import Incident, last_instant
from anomaly_cli.output.recording.panels import Symptom, most_to_blame, symptoms_of
from anomaly_cli.output.report import Run
from anomaly_cli.output.report.page import Chart, banner, write

# In inches.
BESIDE_TEXT, LEAST_OVERVIEW = 6.0, 1.5
PANEL, LANE, NUMBERS, DATES = 0.95, 0.22, 0.3, 0.5


@dataclass(frozen=True)
class Entry:
    """An incident in words."""

    incident: Incident
    when: str
    length: str
    reasons: list[tuple[str | None, str]]  # each with its group


@dataclass(frozen=True)
class Card:
    entry: Entry
    chart: Chart | None
    dots: int  # how many of the worst group's abnormal rows the recording has


def write_series(path: str, run: Run, recording: Recording, unscored: int = 0) -> None:
    incidents = recording.incidents()
    cards = {incident.rank: _card(recording, incident) for incident in charted(incidents)}
    lesser = [
        _entry(
            recording, incident, [Symptom(incident.worst, reason) for reason in incident.worst.reasons[:1]]
        )
        for incident in incidents
        if incident.rank not in cards
    ]
    oddest = [
        (row, period(np.full(2, row.clock), recording.step), sentence(row.reasons))
        for row in recording.oddest
    ]
    in_lanes = len(recording.group_ids) > 1 and bool(incidents)
    write(
        path,
        "series.html",
        run,
        recording=recording,
        incidents=incidents,
        unscored=unscored,
        in_lanes=in_lanes,
        overview=_overview(recording, in_lanes) if len(recording.readings) else None,
        cards=list(cards.values()),
        lesser=lesser,
        oddest=oddest,
        groups_noun=groups_noun(recording.columns.by_columns),
        lanes=fleet.MOST_LANES,
    )


def _overview(recording: Recording, in_lanes: bool) -> Chart | None:
    """A fleet's incidents in lanes, or else the columns most to blame."""
    panels = [] if in_lanes else most_to_blame(recording)
    if in_lanes:
        heights = [NUMBERS, LANE * min(len(recording.group_ids), fleet.MOST_LANES + 1)]
    elif panels:
        heights = [NUMBERS] + [max(PANEL, LEAST_OVERVIEW / len(panels))] * len(panels)
    else:
        return None

    def draw(figure: Figure) -> None:
        strip, *stack = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        if in_lanes:
            fleet.fleet(stack[0], recording)
        else:
            bands.whole_time(stack, recording, panels)
        fleet.numbers(strip, recording)

    caption = "Incidents against time" if in_lanes else "The columns and their expected bands"
    return banner(caption, draw, DATES + sum(heights))


def _card(recording: Recording, incident: Incident) -> Card:
    symptoms = symptoms_of(recording, incident)
    entry, drawn = _entry(recording, incident, symptoms), [symptom for symptom in symptoms if symptom.panel]
    if not drawn:
        return Card(entry, None, 0)

    def draw(figure: Figure) -> None:
        stack = figure.subplots(len(drawn), sharex=True, squeeze=False)[:, 0].tolist()
        bands.close_up(stack, recording, incident, drawn)

    chart = banner(
        f"The columns around incident {incident.rank}", draw, DATES + PANEL * len(drawn), BESIDE_TEXT
    )
    event, rows = incident.worst, recording.of_group(incident.worst.group)
    return Card(entry, chart, int(rows.abnormal[rows.between(event.start, last_instant(event))].sum()))


def _entry(recording: Recording, incident: Incident, symptoms: list[Symptom]) -> Entry:
    start, end = incident.span
    when = period(recording.clock.read(np.array([start, end])), recording.step)
    length = duration_words(end - start) if end > start and recording.step < SHORTEST_MONTH else ""
    reasons = [(symptom.event.group, _words(symptom.event, symptom.reason)) for symptom in symptoms]
    return Entry(incident, when, length, reasons)


def _words(event: Event, reason: Reason) -> str:
    return silent_words(event) if event.kind == "silent" else sentence([reason])
