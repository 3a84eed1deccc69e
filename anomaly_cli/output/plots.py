"""The pictures of `--plot`."""

from anomaly_cli.core.model import Model
from anomaly_cli.core.words import count
from anomaly_cli.output.charts.canvas import picture
from anomaly_cli.output.charts.evaluation import Evaluation
from anomaly_cli.output.charts.scores import boundary, scores_along
from anomaly_cli.output.findings import Findings


def plot_evaluation(path: str, evaluation: Evaluation) -> None:
    with picture(path, 12, 3.8) as figure:
        charts = evaluation.classes, evaluation.precision_recall, evaluation.f1
        for draw, axes in zip(charts, figure.subplots(1, 3), strict=True):
            draw(axes)


def plot_scores(path: str, model: Model, findings: Findings, flagged: int) -> None:
    widths = [7, 4.5] if len(model.columns.names) == 2 else [10]
    with picture(path, sum(widths), 3.8) as figure:
        along, *beside = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
        scores_along(along, findings)
        along.set_title(f"{flagged:,} of {count(findings.rows, 'row')} flagged", pad=22)  # above the legend
        for axes in beside:
            boundary(axes, model, findings)
