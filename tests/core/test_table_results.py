"""Right verdicts by default on awkward tables: typos, skew, rare counts, copies, states and small groups."""

from pathlib import Path

import numpy as np
import pytest
from support import correlated, every_model, fit_and_score, scattered, write, write_csv

from anomaly_cli.core.tabular.fitting import summary


def scanned(anomaly, rows, options=""):
    return np.flatnonzero(anomaly(f"scan {write_csv('x.csv', rows)} {options}").flags).tolist()


def grouped(anomaly, train, hosts, test, test_hosts, options=""):
    anomaly(f"fit -o m.npz --by host {options}", write_csv("train.csv", train, host=hosts))
    return anomaly("score m.npz", write_csv("test.csv", test, host=test_hosts))


@pytest.mark.parametrize(("rows", "typos"), [(100, [380, 1960]), (60, [200]), (100, [-90, 90, 9000])])
def test_typos_in_training_do_not_blind_the_model(anomaly, random, rows, typos):
    train = random.normal(size=(rows, 3))
    train[random.choice(rows, len(typos), replace=False), 0] = typos
    assert fit_and_score(anomaly, train, [[0, 0, 0], [10, 0, 0], [80, 0, 0]]).flags.tolist() == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(("others", "shape", "spike"), [(10, np.exp, 10), (99, np.positive, 8)])
def test_other_columns_do_not_hide_a_spike(anomaly, random, others, shape, spike):
    rows = np.column_stack([random.normal(size=1100), shape(random.normal(size=(1100, others)))]).round(3)
    rows[1000:, 0] = spike * random.choice([-1, 1], 100)
    assert fit_and_score(anomaly, rows[:1000], rows[1000:]).flags.mean() >= 0.95
    found = scanned(anomaly, rows[:1010])
    assert found[-10:] == list(range(1000, 1010)) and len(found) <= 14


def test_a_value_beyond_the_short_side_of_a_skewed_column(anomaly, random):
    train = np.column_stack([random.exponential(100, 1000), random.normal(size=(1000, 3))])
    assert fit_and_score(anomaly, train, [[-50, 0, 0, 0], [300, 0, 0, 0]]).flags.tolist() == [True, False]


def test_a_handful_of_rows(anomaly):
    assert scanned(anomaly, np.c_[[503, 498, 501, 640, 497, 500]]) == [3]


@every_model
@pytest.mark.parametrize("busy", [100, 200, 400])
def test_a_second_state_is_normal(anomaly, random, kind, busy):
    rows = random.normal(size=(1000, 2))
    rows[:busy] = 3 * rows[:busy] + 60
    rows[700] = [0, 120]
    found = scanned(anomaly, rows, f"--model {kind} --explain")
    assert 700 in found and len(found) <= 3


def test_refunds_among_expenses_are_normal(anomaly, random):
    amounts = random.uniform(20, 400, (200, 1))
    amounts[::9] *= -1
    amounts[120] = 90_000
    assert scanned(anomaly, amounts) == [120]


def test_scattered_anomalies_are_no_state(anomaly, random):
    rows = np.vstack([scattered(random, 150, 4, 20, 60), random.normal(size=(850, 4))])
    assert scanned(anomaly, rows) == list(range(150))


def test_a_small_cluster_of_a_wide_table_is_normal(anomaly, random):
    rows = random.normal(size=(3000, 8))
    rows[1940:, 0] += 15
    assert fit_and_score(anomaly, random.permutation(rows[:2000]), rows[2000:]).flags.mean() < 0.08


def test_overlapping_hosts_in_a_sorted_file(anomaly, random):
    centres = 2 * random.normal(size=(100, 8))
    train = centres.repeat(60, axis=0) + random.normal(size=(6000, 8))
    test = centres.repeat(3, axis=0) + scattered(random, 300, 8, 9, 12)
    assert fit_and_score(anomaly, train, test).flags.mean() >= 0.95


def test_repeated_training_rows(anomaly, random):
    train = random.permutation(random.normal(size=(400, 8)).round(2).repeat(5, axis=0))
    assert fit_and_score(anomaly, train, random.normal(size=(3000, 8))).flags.mean() < 0.02


@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_rare_counts_keep_the_rate(anomaly, random, rate):
    rows = np.column_stack([random.poisson(0.02, (25_000, 3)), random.normal(size=(25_000, 2)).round(3)])
    flags = fit_and_score(anomaly, rows[:5000], rows[5000:], "", f"--false-alarm-rate {rate}").flags
    assert flags.mean() < 2 * rate


def test_a_first_count_is_flagged_but_ranks_below_an_incident(anomaly, random):
    train = np.column_stack([random.normal(size=(60, 2)), np.zeros(60)])
    result = fit_and_score(anomaly, train, [[0, 0, 1], [10, 0, 0]])
    assert result.flags.all() and result.scores[0] < result.scores[1]


def test_lowering_harmless_cells_flags_no_row_of_any_cluster(anomaly, random):
    rows = (8 * random.normal(size=(4, 4)))[np.arange(3000) % 4] + random.normal(size=(3000, 4))
    rows[2000:] -= random.uniform(0, 20, (1000, 4)) * (random.random((1000, 4)) < 0.6)
    assert fit_and_score(anomaly, rows[:2000], rows[2000:], "--only-high a,b,c,d").flags.mean() < 0.01


def test_rare_errors_neither_blind_a_host_nor_outrank_an_incident(anomaly, random):
    usual, hosts = np.column_stack([random.uniform(20, 90, (50, 2)), np.zeros(50)]), np.arange(5000) % 50
    train = usual[hosts] + random.normal(size=(5000, 3)) * [3, 3, 0]
    train[:, 2] = random.choice(3, 5000, p=[0.97, 0.015, 0.015])
    test = np.vstack([usual + np.array([30, 0, 0]), usual * [1, 5, 1], usual + np.array([0, 0, 2])])
    result = grouped(anomaly, train, hosts, test, hosts[:150])
    assert result.flags[:100].all() and result.scores[100:].max() < result.scores[50:100].min()


@every_model
def test_small_hosts_beside_a_large_one_keep_the_rate(anomaly, random, kind):
    centres, hosts, fresh = (
        3 * random.normal(size=(11, 4)),
        np.repeat(range(11), [5000] + [30] * 10),
        1 + np.arange(4000) % 10,
    )
    train, test = (centres[each] + random.normal(size=(len(each), 4)) for each in (hosts, fresh))
    test[:10, 0] += 12
    flags = grouped(anomaly, train, hosts, test, fresh, f"--model {kind}").flags
    assert flags[:10].all() and flags[10:].mean() < 0.02


def test_a_model_of_many_wide_groups_is_smaller_than_its_rows(anomaly, random):
    rows = random.normal(size=(6000, 40)).round(2)
    anomaly("fit -o m.npz --by host", write_csv("train.csv", rows, host=np.arange(6000) % 100))
    assert Path("m.npz").stat().st_size < rows.nbytes


def test_a_category_that_the_sample_missed_is_not_new(anomaly, random, monkeypatch):
    monkeypatch.setattr(summary, "GROUP_ROWS", 200)
    write_csv("train.csv", random.normal(size=(4000, 1)), host=["p", "q"] * 2000, kind=["x"] * 3999 + ["y"])
    anomaly("fit train.csv -o m.npz --by host --categorical kind")
    rows = anomaly("score m.npz --explain", write("x.csv", "a,host,kind\n0,q,y\n0,p,y\n")).rows()
    assert [row["anomaly_reason"][:3] for row in rows] == ["", "new"]


@every_model
def test_the_columns_that_moved_are_blamed_not_those_that_stayed(anomaly, random, kind):
    test = [[5, 5, 5, 0, 0], [np.inf] * 4 + [0]]
    result = fit_and_score(
        anomaly, correlated(random, 600, 5, 0.99), test, f"--model {kind}", "--explain --format jsonl"
    )
    moved, infinite = (row["anomaly_reason"] for row in result.jsonl)
    assert {reason["column"] for reason in moved} == set("abc")
    assert all(reason["direction"] == "high" and abs(reason["expected"]) < 1 for reason in moved + infinite)


@pytest.mark.usefixtures("model")
def test_top_explains_rows_that_are_not_flagged(anomaly):
    (row,) = anomaly("score m.npz --top 1 --explain", write("x.csv", "a,b\n10,20\n11.5,20\n")).rows()
    assert row["is_anomaly"] == "0" and row["anomaly_reason"].startswith("high a=11.5")


def test_the_unit_of_a_logarithm_does_not_depend_on_the_order_of_rows(anomaly, random):
    rows = np.sort(random.lognormal(0, 3, (3000, 1)), axis=0)
    rising, falling = (
        fit_and_score(anomaly, each, [[1e-3], [9]], "--model gaussian --log a").scores
        for each in (rows, rows[::-1])
    )
    assert rising == pytest.approx(falling)
