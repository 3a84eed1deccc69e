from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from support import correlated, write, write_csv

pytestmark = pytest.mark.usefixtures("model")


@pytest.fixture
def labelled(anomaly, random, model):
    """valid.csv, with overlapping classes and many tied scores; gives its labels and scores."""
    labels = random.random(500) < 0.2
    write_csv("valid.csv", (random.normal([10, 20], 1, (500, 2)) + 2 * labels[:, None]).round(), label=labels)
    return labels, anomaly("score m.npz valid.csv").scores


def test_figures_match_scikit_learn(anomaly, labelled):
    labels, scores = labelled
    threshold = float(np.sort(scores)[400])  # a tie: only what is strictly above is flagged
    found = anomaly(f"evaluate m.npz valid.csv --label label --json --threshold {threshold!r}").json
    tn, fp, fn, tp = metrics.confusion_matrix(labels, scores > threshold).ravel()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, scores > threshold, average="binary"
    )
    expected = {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "precision": precision, "recall": recall, "f1": f1}
    expected |= {
        "false_alarm_rate": fp / (fp + tn),
        "roc_auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-12)
    assert f"{found['roc_auc']:.4f}" in anomaly("evaluate m.npz valid.csv --label label").out


def test_one_class_leaves_figures_undefined_and_cannot_choose_a_model(anomaly):
    write("valid.csv", "a,b,label\n10,20,0\n11,20,0\n,,0\n")
    result = anomaly("evaluate m.npz valid.csv --label label --json")
    assert [result.json[key] for key in ("precision", "recall", "f1", "roc_auc", "average_precision")] == [
        None
    ] * 5
    assert (result.json["tn"], result.json["false_alarm_rate"], result.json["unscored"]) == (2, 0, 1)
    before = Path("m.npz").read_bytes()
    assert "both classes" in anomaly("tune m.npz valid.csv --label label --train train.csv", code=2).err
    assert Path("m.npz").read_bytes() == before


@pytest.mark.parametrize("goal", ["", "--beta 2", "--min-precision 0.8", "--min-recall 0.9"])
def test_tune_finds_the_best_of_all_cuts(anomaly, labelled, goal):
    labels, scores = labelled

    def merit(flags):
        precision, recall = labels[flags].mean(), flags[labels].mean()
        floors = {
            "--min-precision 0.8": recall * (precision >= 0.8),
            "--min-recall 0.9": precision * (recall >= 0.9),
        }
        return floors.get(goal, metrics.fbeta_score(labels, flags, beta=2 if goal else 1))

    found = anomaly(f"tune m.npz valid.csv --label label --json {goal}").json
    assert found["threshold"] not in scores
    assert found["epsilon"] == pytest.approx(np.exp(-found["threshold"]))
    assert merit(anomaly("score m.npz valid.csv").flags) == max(
        merit(scores >= cut) for cut in np.unique(scores)
    )


@pytest.mark.usefixtures("labelled")
def test_tune_can_write_elsewhere_and_a_refit_says_the_threshold_is_gone(anomaly):
    before = Path("m.npz").read_bytes()
    shown = anomaly("tune m.npz valid.csv --label label -o tuned.npz").out
    assert all(word in shown for word in ("before", "after", "ε"))
    assert Path("m.npz").read_bytes() == before
    assert (
        "tuned threshold in tuned.npz is gone" in anomaly("fit train.csv -o tuned.npz --model gaussian").err
    )
    assert "gone" not in anomaly("fit train.csv -o tuned.npz --model gaussian").err


def test_an_unreachable_precision_is_refused(anomaly):
    write("valid.csv", "a,b,label\n10,20,1\n30,20,0\n")
    assert "the best is 0.5" in anomaly("tune m.npz valid.csv --label label --min-precision 0.9", code=2).err


@pytest.mark.parametrize(
    ("normal", "odd", "options"),
    [
        ("0.0", "1.0", ""),
        ("FALSE", " True", ""),
        ("no", "Yes", ""),
        ("1", "-1.0", "--anomaly-value -1"),
        ("normal.", "smurf.", "--normal-value normal."),
    ],
)
def test_labels(anomaly, normal, odd, options):
    write("valid.csv", f"a,b,label\n10,20,{normal}\n11,20,{normal}\n30,20,{odd}\n")
    found = anomaly(f"evaluate m.npz valid.csv --label LABEL --json {options}").json
    assert (found["tp"], found["tn"]) == (1, 2)
    assert anomaly(f"fit valid.csv -o m.npz --label label --model gaussian --json {options}").json[
        "mean"
    ] == [10.5, 20]


@pytest.mark.parametrize(("cell", "words"), [("-1", "--anomaly-value"), ("", "label is missing")])
def test_unclear_labels_are_refused(anomaly, cell, words):
    write("valid.csv", f"a,b,label\n10,20,1\n11,20,{cell}\n")
    error = anomaly("evaluate m.npz valid.csv --label label", code=2).err
    assert "line 3" in error and words in error


def test_a_label_that_the_model_reads_is_refused(anomaly):
    assert "own columns" in anomaly("evaluate m.npz train.csv --label a", code=2).err


def test_the_search_finds_a_better_model_but_not_on_two_anomalies(anomaly, random):
    write_csv("train.csv", correlated(random, 300, 12, 0.97), unused=random.normal(size=300))
    anomaly("fit train.csv -o m.npz --ignore unused --model gaussian")
    rows = np.vstack([correlated(random, 300, 12, 0.97), correlated(random, 150, 12, 0.93) * 0.9])
    write_csv("valid.csv", rows, label=np.arange(450) >= 300)
    result = anomaly("tune m.npz valid.csv --label label --train train.csv -o best.npz --json")
    assert "optimistic" in result.err
    board = {entry["model"]: entry["roc_auc"] for entry in result.json["leaderboard"]}
    assert result.json["roc_auc"] == pytest.approx(next(iter(board.values())))
    assert result.json["roc_auc"] > board["svdd (default)"] + 0.02
    assert "unused" not in anomaly("inspect best.npz --json").json["columns"]
    write_csv("valid.csv", rows[:302], label=np.arange(302) >= 300)
    shown = anomaly("tune m.npz valid.csv --label label --train train.csv -o best.npz").out
    assert shown.splitlines()[2].startswith("svdd (default)")
