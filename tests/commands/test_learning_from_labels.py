"""`fit --label` with the default model."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import write, write_csv

WIDTH = 8


def normal(random, rows):
    return random.normal(size=(rows, WIDTH))


def known(random, rows):
    """Inside the bulk of every column, so that only labels can tell."""
    found = normal(random, rows)
    found[:, [2, 5]] = random.normal([1.9, -1.9], 0.2, (rows, 2))
    return found


def labelled(name, normal_rows, anomalies, **more):
    rows = np.vstack([normal_rows, anomalies])
    return write_csv(name, rows, label=np.arange(len(rows)) >= len(normal_rows), **more)


def scored(anomaly, rows, options="", **more):
    return anomaly(f"score m.npz {write_csv('test.csv', rows, **more)} {options}")


@pytest.fixture
def taught(anomaly, random):
    labelled("train.csv", normal(random, 2000), known(random, 20))
    return anomaly("fit train.csv --label label -o m.npz --json")


def test_it_catches_what_only_labels_can_tell(anomaly, random, taught):
    assert (taught.json["rows"], taught.json["learnt_anomalies"]) == (2000, 20)
    assert "20 anomalous rows" in taught.err and "left out: 20" not in taught.err
    assert scored(anomaly, known(random, 500)).flags.mean() > 0.85


@pytest.mark.parametrize("options", ["--model svdd", "--model gaussian", "--nu 0.05"])
def test_a_model_that_was_asked_for_leaves_them_out(anomaly, random, options):
    rows, test = normal(random, 500), known(random, 50)
    anomaly(f"fit {write_csv('plain.csv', rows)} -o m.npz {options}")
    plain = scored(anomaly, test).scores
    labelled("train.csv", rows, known(random, 20))
    result = anomaly(f"fit train.csv --label label -o m.npz --json {options}")
    assert result.json["learnt_anomalies"] == 0
    assert "20 labelled anomalous" in result.err
    assert scored(anomaly, test).scores == pytest.approx(plain)


@pytest.mark.usefixtures("taught")
def test_a_kind_never_shown_is_still_caught(anomaly, random):
    rows = normal(random, 500)
    rows[:, 0] = -6
    caught = scored(anomaly, rows).flags
    assert caught.mean() > 0.9
    assert scored(anomaly, rows * 1000, "--false-alarm-rate 1e-6").flags.all()
    anomaly("fit train.csv --label label -o m.npz --model svdd --false-alarm-rate 0.001")
    assert caught[scored(anomaly, rows).flags].all()


@pytest.mark.usefixtures("taught")
@pytest.mark.parametrize("rate", [0.002, 0.01, 0.05])
def test_the_false_alarm_rate_holds(anomaly, random, rate):
    flags = scored(anomaly, normal(random, 20_000), f"--false-alarm-rate {rate}").flags
    assert flags.mean() == pytest.approx(rate, abs=2.5 * np.sqrt(rate / 2000))


@pytest.mark.parametrize("seed", range(3))
def test_one_wrong_label_does_little_harm(anomaly, seed):
    random = np.random.default_rng(seed)
    rows, odd, test = (
        normal(random, 1500),
        known(random, 10),
        np.vstack([normal(random, 3000), known(random, 300)]),
    )
    labels, found = np.arange(3300) >= 3000, []
    for anomalies in (odd, np.vstack([odd, normal(random, 1)])):
        anomaly(f"fit {labelled('train.csv', rows, anomalies)} --label label -o m.npz")
        found.append(scored(anomaly, test))
    assert roc_auc_score(labels, found[1].scores) > roc_auc_score(labels, found[0].scores) - 0.005
    assert found[1].flags[~labels].mean() < 0.02


def test_a_wrong_label_on_a_common_row_does_not_flag_its_copies(anomaly, random):
    rows = random.poisson(0.3, (4000, 3))
    anomaly(f"fit {labelled('train.csv', rows[:2000], [[0, 0, 0], [9, 9, 9]])} --label label -o m.npz")
    assert scored(anomaly, rows[2000:]).flags.mean() < 0.02


def test_gross_rows_that_nobody_labelled_do_not_blind_it(anomaly, random):
    rows = normal(random, 2000)
    rows[::80] *= 30
    anomaly(f"fit {labelled('train.csv', rows, known(random, 20))} --label label -o m.npz")
    assert scored(anomaly, known(random, 500)).flags.mean() > 0.8


@pytest.mark.usefixtures("taught")
def test_reasons_name_the_columns_that_the_labels_pointed_at(anomaly, random):
    reasons = [row["anomaly_reason"] for row in scored(anomaly, known(random, 300), "--explain").rows()]
    assert np.mean([reason.startswith(("high c=", "low f=")) for reason in reasons if reason]) > 0.95


def test_what_one_host_teaches_holds_for_another_at_its_own_level(anomaly, random):
    rows = np.vstack([normal(random, 1000), 100 + 5 * normal(random, 1000)])
    labelled("train.csv", rows, known(random, 20), host=["a"] * 1000 + ["b"] * 1000 + ["a"] * 20)
    anomaly("fit train.csv --label label --by host -o m.npz")
    assert scored(anomaly, 100 + 5 * known(random, 500), host=["b"] * 500).flags.mean() > 0.8
    assert scored(anomaly, 100 + 5 * normal(random, 3000), host=["b"] * 3000).flags.mean() < 0.02


@pytest.mark.usefixtures("taught")
def test_a_score_depends_on_its_row_alone_and_missing_values_are_no_alarm(anomaly, random):
    rows = normal(random, 1200)
    rows[::2, 2] = np.nan
    together = scored(anomaly, rows)
    assert together.flags[::2].mean() < 0.02
    assert scored(anomaly, rows[:-20:-1]).scores == pytest.approx(together.scores[:-20:-1], rel=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "a,label\n1,0\n2,0\n9,1\n",
        "a,b,label\n1,5,0\n1,5,0\n1,5,1\n",
        "a,b,label\n1,2,0\n2,1,0\n3,3,0\ninf,1e200,1\n,,1\n",
    ],
)
def test_tiny_and_odd_inputs(anomaly, text):
    anomaly(f"fit {write('train.csv', text)} --label label -o m.npz")
    assert np.isfinite(anomaly("score m.npz train.csv --explain").scores[:3]).all()


@pytest.mark.usefixtures("taught")
def test_tuning_on_the_rows_it_learnt_leaves_the_threshold(anomaly):
    result = anomaly("tune m.npz train.csv --label label --json")
    assert result.json["threshold"] == 2
    assert "fitted on 20 anomalous rows" in result.err
    assert "fitted on 20 anomalous rows" in anomaly("evaluate m.npz train.csv --label label").err


def test_the_search_tries_it_and_tunes_on_held_out_scores(anomaly, random):
    anomaly(f"fit {write_csv('train.csv', normal(random, 1000))} -o m.npz")
    labelled("valid.csv", normal(random, 2000), known(random, 120))
    tuned = anomaly("tune m.npz valid.csv --label label --train train.csv --json").json
    assert tuned["leaderboard"][0]["model"] == "svdd, learning from the labels"
    labelled("test.csv", normal(random, 3000), known(random, 200))
    fresh = anomaly("evaluate m.npz test.csv --label label --json").json
    assert min(fresh["recall"], fresh["precision"]) > 0.8


@pytest.mark.usefixtures("taught")
@pytest.mark.parametrize(
    ("part", "value"), [("child", 1e9), ("input", 17), ("input", -1), ("vote", 2), ("cut", np.nan)]
)
def test_a_damaged_forest_is_refused(anomaly, part, value):
    arrays = dict(np.load("m.npz"))
    arrays[f"classifier.{part}"][3] = value
    np.savez("m.npz", **arrays)
    assert f"bad {part}" in anomaly("score m.npz train.csv", code=2).err
