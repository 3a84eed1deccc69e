"""The pictures of `--plot`."""

from anomaly_cli.core.model import Model
from anomaly_cli.core.words import count
from anomaly_cli.output.charts.bands import whole_time
from anomaly_cli.output.charts.canvas import picture
from anomaly_cli.output.charts.evaluation import Evaluation
from anomaly_cli.output.charts.scores import boundary, scores_along
from anomaly_cli.output.dates import period
from anomaly_cli.output.findings import Findings
from anomaly_cli.output.recording import Recording
from anomaly_cli.output.recording.panels import most_to_blame


def plot_evaluation(path: str, evaluation: Evaluation) -> None:
    with picture(path, 12, 3.8) as figure:
        charts = evaluation.classes, evaluation.precision_recall, evaluation.f1
        for draw, axes in zip(charts, figure.subplots(1, 3), strict=True):
            draw(axes)


def plot_scores(
    path: str, model: Model, findings: Findings, flagged: int, recording: Recording | None
) -> None:
    panels = most_to_blame(recording) if recording else []
    widths = [7, 4.5] if len(model.columns.names) == 2 and not recording else [10]
    with picture(path, sum(widths), 2.2 + 1.6 * max(len(panels), 1)) as figure:
        grid = figure.subplots(1 + len(panels), len(widths), sharex="col", width_ratios=widths, squeeze=False)
        (along, *below), beside = grid[:, 0], grid[0, 1:]
        scores_along(along, findings)
        title = [
            f"{flagged:,} of {count(findings.rows, 'row')} flagged",
            period(findings.span, recording.step if recording else 0),
        ]
        along.set_title("  ·  ".join(filter(None, title)), pad=22)  # above the legend
        for axes in beside:
            boundary(axes, model, findings)
        if recording and panels:
            whole_time(below, recording, panels)
            below[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, borderpad=0)
