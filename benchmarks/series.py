"""Detection quality on labelled time series, through the installed command with no flags.

Usage: python benchmarks/series.py FOLDER [--prophet]

FOLDER has FAMILY/NAME.train.csv.gz and FAMILY/NAME.test.csv.gz. The first column is the time, and the test
file has a `label`. docs/accuracy.md defines the figures.
"""

import io
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import prophet_forecast
from sklearn.metrics import average_precision_score
from tabulating import print_table

SLACK = 3  # rows by which an incident may miss an event
ROWS_TO_A_FALSE_INCIDENT = 60
NAB_FALSE_POSITIVE = 0.11


def anomaly(*arguments):
    command = [sys.executable, "-m", "anomaly_cli", *map(str, arguments), "-q"]
    return io.StringIO(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def instants(cells):
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy()
    return (pd.to_datetime(cells, utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def incidents_in(lines, times):
    """For each `opened` or `worsened` line: its row, and the last one before the next line."""
    if not lines.getvalue():
        return np.zeros((0, 2), int)
    lines, times = pd.read_csv(lines).query("kind != 'silent'"), np.maximum.accumulate(np.asarray(times))
    is_page = lines.event.isin(["opened", "worsened"]).to_numpy()
    rows = times.searchsorted(instants(lines.time.where(is_page, lines.end).astype(str)))
    ends = np.append((rows - is_page)[1:], len(times) - 1)
    return np.column_stack([rows, np.maximum(rows, ends)])[is_page]


def nab_points(events, detections):
    """The standard profile of Lavin and Ahmad (2015). A place is in window lengths past a window's end."""

    def worth(place):
        return np.where(place > 3, -1, -np.tanh(2.5 * place))

    points, inside = 0, np.zeros(len(detections), bool)
    for first, last in events:
        own = (first <= detections) & (detections <= last)
        points += (
            worth((detections[own].min() - last - 1) / (last - first + 1)) / worth(-1) if own.any() else -1
        )
        inside |= own
    for row in detections[~inside]:
        first, last = events[events[:, 1] < row][-1:].ravel() if (events[:, 1] < row).any() else (-9, -9)
        points += NAB_FALSE_POSITIVE * worth((row - last) / max(last - first, 1))
    return float(points)


def covered(ranges, rows):
    marked = np.zeros(rows, bool)
    for first, last in ranges:
        marked[max(first, 0) : last + 1] = True
    return marked


def by_anomaly(train, test, table):
    """Scores, flags and incidents."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.npz")
        anomaly("fit", train, "-o", model)
        scored = pd.read_csv(anomaly("score", model, test))
        lines = anomaly("watch", model, test, "--format", "csv")
    incidents = incidents_in(lines, instants(table.iloc[:, 0]))
    return scored.anomaly_score.fillna(0), scored.is_anomaly.to_numpy() == 1, incidents


def by_prophet(train, _, table):
    """Rows are flagged past its 99th percentile of errors in training, and open past 3.5 times its 90th."""
    history, later = (each.iloc[:, :2].set_axis(["ds", "y"], axis=1) for each in (pd.read_csv(train), table))
    both = pd.concat([history, later])
    errors = np.abs(both["y"].to_numpy() / prophet_forecast(history, both[["ds"]]) - 1)
    trained, scores = errors[: len(history)], errors[len(history) :]
    rows = np.flatnonzero(scores > 3.5 * np.quantile(trained, 0.9))
    return scores, scores > np.quantile(trained, 0.99), np.column_stack([rows, rows])


def measure(detect, test):
    table = pd.read_csv(test)
    labels = table["label"].to_numpy() == 1
    scores, flags, found = detect(str(test).replace(".test.", ".train."), test, table)
    events = np.flatnonzero(np.diff(labels, prepend=False, append=False)).reshape(-1, 2) - [0, 1]
    around = events + np.array([-SLACK, SLACK])
    near, reported = covered(around, len(labels)), covered(found, len(labels))
    strays = [(~near[first : last + 1]).sum() for first, last in found]
    return {
        "family": test.parent.name,
        "ap": average_precision_score(labels, scores) if labels.any() else np.nan,
        "false_rows": flags[~labels].mean(),
        "tp": (flags & labels).sum(),
        "wrong": (flags != labels).sum(),
        "rows": len(labels),
        "events": len(events),
        "caught": sum(reported[max(first, 0) : last + 1].any() for first, last in around),
        "false": sum(
            (stray == last - first + 1) + stray // ROWS_TO_A_FALSE_INCIDENT
            for stray, (first, last) in zip(strays, found, strict=True)
        ),
        "normal": (~labels).sum(),
        "quiet": (~labels & ~reported).sum(),
        "points": nab_points(events, found[:, 0]),
    }


def show(title, results):
    mean, total = results.groupby("family").mean(), results.groupby("family").sum()
    figures = pd.DataFrame(
        {
            "average precision": mean.ap,
            "false rows, %": 100 * mean.false_rows,
            "row F1": 2 * total.tp / (2 * total.tp + total.wrong),
            "caught": total.caught / total.events,
            "false incidents in 1,000 rows": 1000 * total["false"] / total.rows,
            "incident F1": 2
            * total.caught
            / (total.caught + total.events + total["false"])
            * total.quiet
            / total.normal,
        }
    )
    figures.loc["mean"] = figures.mean()
    print_table(
        [title, *figures], ([name, *(f"{cell:.3f}" for cell in row)] for name, row in figures.iterrows())
    )
    if "nab" in total.index:
        print(f"NAB score: {50 + 50 * total.points['nab'] / total.events['nab']:.1f}")


def main():
    tests = sorted(Path(sys.argv[1]).glob("*/*.test.csv.gz"))
    with ThreadPoolExecutor(2) as pool:
        results = pd.DataFrame(pool.map(partial(measure, by_anomaly), tests))
    if "--prophet" in sys.argv:
        show("ours", results)
        show("Prophet", pd.DataFrame(measure(by_prophet, test) for test in tests))
    else:
        show("every second series", results[results.groupby("family").cumcount() % 2 == 1])
        show("all series", results)


if __name__ == "__main__":
    main()
