"""Learning from a few labelled anomalies, on a folder of ADBench files, beside two classifiers.

Usage: python benchmarks/labels.py FOLDER [--seeds N]

Our figures come from `fit --label` and `score`, with their defaults, on CSV files.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from accuracy import figures, ours, run, subset, write  # first, because it limits the BLAS threads

# isort: split
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from tabulating import print_table

MOST_NORMAL, MOST_TESTED = 2000, 10_000
LABELS = (5, 20, 300)  # or half of a set's anomalies, if that is fewer
PEERS = (ExtraTreesClassifier, HistGradientBoostingClassifier)
TITLES = {"auc": "ROC-AUC", "ap": "average precision", "recall": "recall", "alarms": "false alarms"}


def measure(rows, labels, seed):
    """Yields (labelled anomalies, learner, figures) for one data set. All are tested on the same rows."""
    random = np.random.default_rng(seed)
    normal, odd = (random.permutation(np.flatnonzero(kind)) for kind in (~labels, labels))
    size, spare = min(len(normal) // 2, MOST_NORMAL), min(len(odd) // 2, max(LABELS))
    test = subset(random, np.concatenate([normal[size:], odd[spare:]]), labels, MOST_TESTED)
    write("test.csv", rows[test])
    for number in (0, *LABELS):
        train = random.permutation(np.concatenate([normal[:size], odd[: min(number, spare)]]))
        write("train.csv", rows[train], label=labels[train])
        start = time.process_time()
        run("fit train.csv -o m.npz --label label --no-time")
        cost = {"seconds": time.process_time() - start}
        yield number, "fit --label", figures(labels[test], *ours("score m.npz test.csv")) | cost
        for peer in PEERS if number else ():
            start = time.process_time()
            model = peer(random_state=seed).fit(rows[train], labels[train])
            cost, odds = {"seconds": time.process_time() - start}, model.predict_proba(rows[test])[:, 1]
            yield number, peer.__name__, figures(labels[test], odds, odds > 0.5) | cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    paths, results = sorted(arguments.folder.resolve().glob("*.npz")), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for data in map(np.load, paths):
            for seed in range(100, 100 + arguments.seeds):
                for number, name, found in measure(data["X"].astype(float), data["y"] == 1, seed):
                    results[number, name].append(found)
    print_table(
        ["labelled anomalies", "learner", *TITLES.values(), "CPU seconds"],
        (
            [
                str(number),
                name,
                *(f"{np.mean([run[key] for run in runs]):.3f}" for key in (*TITLES, "seconds")),
            ]
            for (number, name), runs in results.items()
        ),
    )


if __name__ == "__main__":
    main()
