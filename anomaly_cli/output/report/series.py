"""The report on a series: its incidents."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.words import duration_words
from anomaly_cli.output.charts import bands, fleet
from anomaly_cli.output.events import silent_words
from anomaly_cli.output.findings import OddRow
from anomaly_cli.output.reasons import sentence
from anomaly_cli.output.recording import CHARTED, LISTED, Recording, last_instant
from anomaly_cli.output.report import Run
from anomaly_cli.output.report.page import Chart, banner, write
from anomaly_cli.output.report.rows import listing

BESIDE_TEXT = 6.0  # inches
ODD_ROWS = 5  # are shown where there is no incident


@dataclass(frozen=True)
class Card:
    rank: int
    event: Event
    span: Floats
    length: str
    reasons: list[str]
    chart: Chart | None


def write_series(
    path: str,
    run: Run,
    recording: Recording,
    unscored: int = 0,
    flagged: int = 0,
    oddest: Sequence[OddRow] = (),
) -> None:
    incidents = recording.incidents
    write(
        path,
        "series.html",
        run,
        recording=recording,
        unscored=unscored,
        flagged=flagged,
        oddest=listing(run, () if incidents else oddest[:ODD_ROWS]),
        overview=_overview(recording, oddest) if len(recording.readings.keys) else None,
        cards=[_card(recording, rank, event) for rank, event in enumerate(incidents[:LISTED], 1)],
        charted=CHARTED,
        lanes=fleet.MOST_LANES,
    )


def _overview(recording: Recording, oddest: Sequence[OddRow]) -> Chart | None:
    if len(recording.ids) > 1:
        height = 0.55 + 0.25 * min(len(recording.ids), fleet.MOST_LANES + 1)
        return banner(
            "Incidents against time", lambda figure: fleet.fleet(figure.subplots(), recording), height
        )
    if not (panels := bands.most_to_blame(recording, oddest)):
        return None
    draw = partial(_stacked, recording=recording, panels=panels, incident=None)
    return banner("The columns and their expected bands", draw, 0.9 + len(panels))


def _card(recording: Recording, rank: int, event: Event) -> Card:
    chart = None
    if (
        rank <= CHARTED
        and (panels := bands.panels_of(recording, event))
        and len(recording.around(event).keys)
    ):
        draw = partial(_stacked, recording=recording, panels=panels, incident=event)
        chart = banner(f"The columns around incident {rank}", draw, 0.6 + 0.95 * len(panels), BESIDE_TEXT)
    reasons = (
        [silent_words(event)] if event.kind == "silent" else [sentence([each]) for each in event.reasons]
    )
    seconds = last_instant(event) - event.start
    return Card(
        rank,
        event,
        recording.clock_spans([event])[0],
        duration_words(seconds) if seconds > 0 else "",
        reasons,
        chart,
    )


def _stacked(figure: Figure, recording: Recording, panels: list[bands.Panel], incident: Event | None) -> None:
    stack = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0].tolist()
    bands.bands(stack, recording, panels, incident)
    if incident is None:
        low, high = stack[0].get_ylim()
        stack[0].set_ylim(low, top := high + (high - low) / 8)
        fleet.number_incidents(stack[0], recording, lambda _: top, -9)
