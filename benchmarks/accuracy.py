"""Detection quality on a folder of ADBench files, beside four peers on the same splits.

Usage: python benchmarks/accuracy.py FOLDER [--seeds N]

Our figures come from the command line's own entry point, with its defaults, on CSV files.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the installed command does

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from tabulating import print_table

from anomaly_cli import cli

MOST_TRAINING, MOST_TESTED, MOST_SCANNED = 5000, 20_000, 10_000  # the last two keep the peers' time in bounds
PEERS = ["IsolationForest", "OneClassSVM", "LOF", "5th neighbour"]
MODELS = ["svdd", "gaussian", "multivariate"]


def peers(train, test, seed):
    """Each peer's scores for `test`, and its own default flags. With no `test`, of the training rows."""
    scale = StandardScaler().fit(train).transform
    own, train, test = test is None, scale(train), scale(train if test is None else test)
    for name, model in zip(PEERS, [IsolationForest(random_state=seed), OneClassSVM()], strict=False):
        margin = model.fit(train).decision_function(test)
        yield name, -margin, margin < 0
    lof = LocalOutlierFactor(novelty=True).fit(train)
    scores = -lof.negative_outlier_factor_ if own else -lof.score_samples(test)
    yield "LOF", scores, scores > -lof.offset_
    neighbours = NearestNeighbors(n_neighbors=5).fit(train)
    inside = neighbours.kneighbors()[0][:, -1]
    scores = inside if own else neighbours.kneighbors(test)[0][:, -1]
    yield "5th neighbour", scores, scores > np.quantile(inside, 0.99)


def write(name, rows, **more):
    pyarrow.csv.write_csv(pa.table({f"x{at}": column for at, column in enumerate(rows.T)} | more), name)


def run(line):
    assert cli.run([*line.split(), "-q"]) == 0


def ours(line):
    run(f"{line} -o scored.csv")
    table = pyarrow.csv.read_csv("scored.csv")
    return table["anomaly_score"].to_numpy(), table["is_anomaly"].to_numpy() == 1


def figures(labels, scores, flags):
    return {
        "auc": roc_auc_score(labels, scores),
        "ap": average_precision_score(labels, scores),
        "recall": flags[labels].mean(),
        "f1": f1_score(labels, flags),
        "alarms": flags[~labels].mean(),
    }


def measure(rows, labels, seed):
    """Yields (setting, detector, figures) for one data set."""
    random = np.random.default_rng(seed)
    normal, odd = (random.permutation(np.flatnonzero(kind)) for kind in (~labels, labels))
    size = min(len(normal) // 2, MOST_TRAINING)
    for setting, added in (("dirty", min(max(round(0.02 * size), 1), len(odd) // 2)), ("clean", 0)):
        train = random.permutation(np.concatenate([normal[:size], odd[:added]]))
        test = subset(random, np.concatenate([normal[size:], odd[added:]]), labels, MOST_TESTED)
        write("train.csv", rows[train])
        write("test.csv", rows[test])
        for name, *found in peers(rows[train], rows[test], seed):
            yield setting, name, figures(labels[test], *found)
        for model in reversed(MODELS):
            run(f"fit train.csv -o m.npz --model {model}")
            yield setting, model, figures(labels[test], *ours("score m.npz test.csv")) | {"rows": size}

    valid = np.concatenate([test[kind][::3] for kind in (labels[test], ~labels[test])])
    rest = np.setdiff1d(test, valid)
    write("valid.csv", rows[valid], label=labels[valid])
    write("test.csv", rows[rest])
    run("tune m.npz valid.csv --label label --train train.csv -o tuned.npz")
    for name, path in (("svdd", "m.npz"), ("tune --train", "tuned.npz")):
        yield "tuned", name, figures(labels[rest], *ours(f"score {path} test.csv"))

    table = subset(random, np.arange(len(rows)), labels, MOST_SCANNED)
    write("test.csv", rows[table])
    yield "scan", "scan", figures(labels[table], *ours("scan test.csv"))
    for name, *found in peers(rows[table], None, seed):
        yield "scan", name, figures(labels[table], *found)


def subset(random, rows, labels, most):
    """At most `most` rows in the same proportions, but with at least 15 anomalies where there are so many."""
    odd, normal = (random.permutation(rows[kind]) for kind in (labels[rows], ~labels[rows]))
    odd = odd[: max(15, len(odd) * most // len(rows))]
    return random.permutation(np.concatenate([odd, normal[: most - len(odd)]]))


def report(results):
    def each(setting, name, figure):
        return {data: np.mean([run[figure] for run in runs]) for data, runs in results[setting, name].items()}

    def mean(*key):
        return np.mean(list(each(*key).values()))

    titles = {
        "auc": "ROC-AUC",
        "ap": "average precision",
        "recall": "recall",
        "f1": "F1",
        "alarms": "false alarms",
    }
    shown = {
        "clean": MODELS + PEERS,
        "dirty": MODELS + PEERS,
        "scan": ["scan", *PEERS],
        "tuned": ["tune --train", "svdd"],
    }
    means = [
        [setting, name, *(f"{mean(setting, name, figure):.3f}" for figure in titles)]
        for setting in shown
        for name in shown[setting]
    ]
    print_table(["setting", "detector", *titles.values()], means)

    def against_the_best(setting, name, data):
        best = max(PEERS, key=lambda peer: each(setting, peer, "auc")[data])
        return [f"{each(setting, name, 'auc')[data]:.3f}", f"{each(setting, best, 'auc')[data]:.3f} {best}"]

    pairs = [("clean", "svdd"), ("dirty", "svdd"), ("scan", "scan")]
    by_set = [
        [data, *(cell for pair in pairs for cell in against_the_best(*pair, data))]
        for data in results["scan", "scan"]
    ]
    print_table(["set", "clean", "best peer", "dirty", "best peer", "scan", "best peer"], by_set)

    large = [data for data, rows in each("clean", "svdd", "rows").items() if rows >= 1000]
    rates = {
        model: [run["alarms"] for data in large for run in results["clean", model][data]] for model in MODELS
    }
    print_table(
        [f"false alarms, {len(large)} sets", "mean", "worst run"],
        [[model, f"{np.mean(rate):.2%}", f"{max(rate):.2%}"] for model, rate in rates.items() if rate],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    paths = sorted(
        arguments.folder.resolve().glob("*.npz"), key=lambda path: path.stem.partition("_")[2].lower()
    )
    results = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for path in paths:
            data = np.load(path)
            for seed in range(100, 100 + arguments.seeds):
                for setting, name, found in measure(data["X"].astype(float), data["y"] == 1, seed):
                    results[setting, name][path.stem.partition("_")[2]].append(found)
    report(results)


if __name__ == "__main__":
    main()
