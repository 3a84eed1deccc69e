"""Reasons, groups, one-sided, logarithmic and categorical columns, and pictures."""

import numpy as np
import pytest
from support import correlated, every_model, fit_and_score, write, write_csv

from anomaly_cli.core.tabular.fitting import summary
from anomaly_cli.tables.rows import RowReader

EXPLAINED = "--explain --format jsonl"


def first_reasons(result):
    return [row["anomaly_reason"][0] for row in result.jsonl if row["is_anomaly"]]


@every_model
def test_a_pushed_column_is_blamed_first(anomaly, random, kind):
    test = correlated(random, 300, 5)
    test[:, 2] += 6
    reasons = first_reasons(
        fit_and_score(anomaly, correlated(random, 1500, 5), test, f"--model {kind}", EXPLAINED)
    )
    assert len(reasons) > 200
    assert np.mean([(reason["column"], reason["direction"]) == ("c", "high") for reason in reasons]) >= 0.95


@pytest.mark.parametrize("options", ["--model multivariate", ""])
def test_a_broken_relation_is_blamed_with_its_conditional_mean(anomaly, random, options):
    test = correlated(random, 2000, 5)
    test = test[(test.mean(1) > 1) & (test.max(1) < 2.5)]
    test[:, 3] *= -1
    result = fit_and_score(anomaly, correlated(random, 1500, 5), test, options, EXPLAINED)
    reasons = first_reasons(result)
    assert np.mean([(reason["column"], reason["direction"]) == ("d", "low") for reason in reasons]) >= 0.9
    others = np.delete(test, 3, axis=1).mean(1)[[bool(row["is_anomaly"]) for row in result.jsonl]]
    assert np.median(np.abs([reason["expected"] for reason in reasons] - others)) < 0.15


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_the_expected_value_comes_from_the_rows_own_cluster(anomaly, random, kernel):
    train = (
        random.normal(size=(900, 3)) + np.array([[0, 0, 0], [20, 20, 100], [40, 40, 10]])[np.arange(900) % 3]
    )
    (reason,) = first_reasons(fit_and_score(anomaly, train, [[20, 20, 400]], f"--kernel {kernel}", EXPLAINED))
    assert (reason["column"], reason["expected"]) == ("c", pytest.approx(100, abs=2))


@every_model
def test_columns_that_moved_together_do_not_vouch_for_each_other(anomaly, random, kind):
    result = fit_and_score(anomaly, correlated(random, 1500, 6), [[8] * 6], f"--model {kind}", EXPLAINED)
    reasons = result.jsonl[0]["anomaly_reason"]
    assert [reason["direction"] for reason in reasons] == ["high"] * 3
    assert [reason["expected"] for reason in reasons] == pytest.approx([0] * 3, abs=0.5)


def test_reasons_in_words(anomaly):
    train = np.array([[40, 210, 1e10], [42, 230, 1e10 + 200]] * 20)
    test = [[912, 3, 1e10], [41, 220, 1e10], [41, 220, 1e10 + 9000], [np.inf, 220, np.nan]]
    assert [
        row["anomaly_reason"]
        for row in fit_and_score(anomaly, train, test, "--model gaussian", "--explain").rows()
    ] == [
        "high a=912 (expected 41); low b=3 (expected 220)",
        "",
        "high c=10000009000 (expected 10000000100)",
        "high a=inf (expected 41)",
    ]


@every_model
def test_each_group_has_its_own_baseline_on_one_scale(anomaly, random, kind):
    def sample(name, hosts):
        centre, spread = (np.array([sizes[host] for host in hosts])[:, None] for sizes in (centres, spreads))
        return write_csv(name, centre + spread * random.normal(size=(len(hosts), 2)), host=hosts)

    centres, spreads = {"web": 10, "db": 500, "tiny": 10}, {"web": 1, "db": 50, "tiny": 1}
    sample("train.csv", ["web", "db"] * 1000 + ["tiny"] * 5)
    assert "too small, so pooled: 'tiny'" in anomaly(f"fit train.csv -o m.npz --by host --model {kind}").err
    flags = anomaly("score m.npz --false-alarm-rate 0.05", sample("x.csv", ["web", "db"] * 1500)).flags
    assert [flags[0::2].mean(), flags[1::2].mean()] == pytest.approx([0.05, 0.05], abs=0.025)
    result = anomaly(
        f"score m.npz {EXPLAINED}",
        write("x.csv", "host,a,b\ndb,500,500\n web,500,10\nnew,500,500\nnew,9000,0\n"),
    )
    assert [row["is_anomaly"] for row in result.jsonl] == [0, 1, 0, 1]
    assert first_reasons(result)[0]["expected"] == pytest.approx(10, abs=1)
    assert "2 rows" in result.err and "'new'" in result.err
    assert "--epsilon" in anomaly("score m.npz x.csv --epsilon 0.1", code=2).err


@every_model
def test_groups_with_constants_and_missing_columns(anomaly, random, kind):
    rows = random.normal(size=(300, 2))
    rows[0::3, 1], rows[1::3] = np.nan, 4
    anomaly(f"fit -o m.npz --by host --model {kind}", write_csv("train.csv", rows, host=list("pqr") * 100))
    result = anomaly("score m.npz --explain", write("x.csv", "host,a,b\np,0,7\np,9,\nq,4,4\nq,4,5\n"))
    assert result.flags.tolist() == [False, True, False, True]


def test_many_groups_share_a_bounded_sample(anomaly, random, monkeypatch):
    monkeypatch.setattr(summary, "GROUP_ROWS", 1200)
    hosts = np.arange(6000) % 10
    write_csv("train.csv", random.normal(size=(6000, 1)) + hosts[:, None] * 20, host=hosts)
    anomaly("fit train.csv -o m.npz --by host --model gaussian")
    assert np.load("m.npz")["groups.calibration.shapes"].max() == 120
    assert anomaly("score m.npz train.csv").flags.mean() < 0.025


@every_model
@pytest.mark.parametrize(("option", "sign"), [("--only-high", 1), ("--only-low", -1)])
def test_the_harmless_side_raises_no_alarm(anomaly, random, kind, option, sign):
    test = sign * np.array(
        [[-9, 0, 0], [-9, 1.5, 1.5], [-9, -9, 0], [9, 0, 0], [-9, 9, 0], [-9, 0, -9], [-np.inf, 0, 0]]
    )
    result = fit_and_score(
        anomaly, correlated(random, 800, 3), test, f"--model {kind} {option} a,b", EXPLAINED
    )
    assert [row["is_anomaly"] for row in result.jsonl] == [0, 0, 0, 1, 1, 1, 1]
    assert [reason["column"] for reason in first_reasons(result)] == ["a", "b", "c", "a"]
    fresh = write_csv("fresh.csv", correlated(random, 3000, 3))
    assert 0.025 < anomaly("score m.npz --false-alarm-rate 0.05", fresh).flags.mean() < 0.08


@every_model
def test_log_columns(anomaly, random, kind):
    train = np.column_stack([random.lognormal(3, 1, 800), random.normal(size=800)])
    test = [[20, 0], [200, 0], [1e5, 0], [0, 0], [-50, 0]]
    result = fit_and_score(anomaly, train, test, f"--model {kind} --log a", EXPLAINED)
    assert [row["is_anomaly"] for row in result.jsonl] == [0, 0, 1, 1, 1]
    assert first_reasons(result)[0]["expected"] == pytest.approx(20, rel=0.5)
    assert ("Try --log a\n" in anomaly(f"fit train.csv -o m.npz --model {kind}").err) == (kind != "svdd")


@every_model
def test_categorical_columns(anomaly, random, kind):
    status = random.choice([200, 404], 800)
    write_csv("train.csv", random.normal(size=(800, 2)) + 10 * (status[:, None] == 404), status=status)
    assert "exact relation" not in anomaly(f"fit train.csv -o m.npz --categorical status --model {kind}").err
    write("x.csv", "status,a,b\n200.0,0,0\n404,10,10\n,0,0\n503,0,0\n404,0,0\n")
    rows = anomaly("score m.npz x.csv --explain").rows()
    assert [row["anomaly_reason"] for row in rows[:4]] == [
        "",
        "",
        "",
        "new status=503 (never seen in training)",
    ]
    assert rows[4]["anomaly_reason"] == ("" if kind == "gaussian" else "unusual status=404 (expected 200)")
    assert "more than 100" in anomaly("fit train.csv -o m.npz --categorical a", code=2).err


@pytest.mark.parametrize("name", ["x.csv", "x.jsonl", "x.parquet"])
def test_many_indicators_shorten_the_blocks_and_change_no_result(anomaly, random, monkeypatch, name):
    write_csv("train.csv", random.normal(size=(500, 2)), status=random.integers(0, 20, 500))
    anomaly("fit train.csv -o m.npz --categorical status --model gaussian")
    anomaly(f"score m.npz train.csv -o {name}")
    whole, sizes, read = anomaly(f"score m.npz {name} --explain").out, [], RowReader.read
    monkeypatch.setattr("anomaly_cli.tables.rows.BLOCK_INDICATORS", 1000)
    monkeypatch.setattr(RowReader, "read", lambda *task: sizes.append(len(task[1])) or read(*task))
    assert anomaly(f"score m.npz {name} --explain").out == whole
    assert sum(sizes) == 500 and max(sizes) <= 1000 / 20


def test_a_category_seen_only_in_anomalies_is_new(anomaly):
    anomaly(
        "fit -o m.npz --categorical p --label label",
        write("x.csv", "p,label\n" + "tcp,0\nudp,0\n" * 20 + "icmp,1\n"),
    )
    assert (
        anomaly("score m.npz x.csv --explain --only-anomalies")
        .rows()[0]["anomaly_reason"]
        .startswith("new p=icmp")
    )
