"""The contract that every model keeps, and the Gaussian models against SciPy."""

from pathlib import Path

import numpy as np
import pytest
from scipy import signal, stats
from support import correlated, every_model, fit_and_score, scattered, write_csv

from anomaly_cli.core.tabular.detectors.expectation import Clusters
from anomaly_cli.core.tabular.fitting import summary
from anomaly_cli.tables import source

EVERY_FIT = [
    "--model gaussian",
    "--model multivariate",
    "--model gaussian --robust",
    "--model multivariate --robust",
    "",
    "--kernel poly",
    "--kernel linear",
    "--gamma 0.3 --no-scale",
    "--nu 0.05",
    "--nu 0.05 --kernel poly --degree 3",
    "-C 1 --kernel linear",
]
every_fit = pytest.mark.parametrize("options", EVERY_FIT)


@pytest.mark.parametrize("seed", range(4))
def test_densities_match_scipy(anomaly, seed):
    random = np.random.default_rng(seed)
    width = seed + 1
    train, test = np.split(random.normal(size=(260, width)) @ random.normal(size=(width, width)) + 50, [200])
    independent = -stats.norm(train.mean(0), train.std(0)).logpdf(test).sum(1)
    joint = -stats.multivariate_normal(train.mean(0), np.cov(train.T, bias=True)).logpdf(test)
    for kind, expected in (("gaussian", independent), ("multivariate", joint)):
        assert fit_and_score(anomaly, train, test, f"--model {kind}").scores == pytest.approx(
            expected, abs=1e-9
        )


def test_moments_cover_every_row_of_every_file(anomaly, random, monkeypatch):
    monkeypatch.setattr(summary, "SAMPLE_ROWS", 50)
    rows = correlated(random, 3000, 3) + np.array([1e10, 0, -5])
    files = [write_csv(f"{at}.csv", part) for at, part in enumerate(np.split(rows, [1, 1700]))]
    found = anomaly("fit -o m.npz --model multivariate --json", *files).json
    assert found["rows"] == 3000
    assert found["mean"] == pytest.approx(rows.mean(0), rel=1e-12)
    assert found["covariance"] == pytest.approx(np.cov(rows.T, bias=True), rel=1e-5)


@every_fit
def test_far_rows_are_flagged_in_order_and_the_centre_is_not(anomaly, random, options):
    test = [[0, 0], [12, 0], [900, 0], [9e6, 0], [1e200, 0], [0, -np.inf]]
    result = fit_and_score(anomaly, random.normal(size=(300, 2)), test, options)
    assert result.flags.tolist() == [False, True, True, True, True, True]
    assert (np.diff(result.scores[:5]) > 0).all()
    assert np.isfinite(result.scores).all()


@every_fit
def test_a_constant_is_reported_and_watched(anomaly, random, options):
    train = np.column_stack([random.normal(size=200), np.full(200, 0.3)])
    test = [[0, 0.3], [0, 0.1 + 0.2], [0, np.nan], [0, 0.3001]]
    assert fit_and_score(anomaly, train, test, options).flags.tolist() == [False, False, False, True]
    assert "b = 0.3" in anomaly("inspect m.npz").out


@every_fit
def test_only_constants(anomaly, options):
    assert fit_and_score(anomaly, np.ones((9, 2)), [[1, 1], [1, 2]], options).flags.tolist() == [False, True]


@every_fit
@pytest.mark.parametrize("rows", [2, 3, 6])
def test_few_rows_of_one_column(anomaly, options, rows):
    train = np.sqrt(np.arange(rows))[:, None]
    assert fit_and_score(anomaly, train, [[1000]], options).flags.all()


@every_model
def test_too_few_rows_to_hold_out_is_said(anomaly, kind):
    write_csv("train.csv", [[1, 5], [2, 3], [4, 4.5], [3, 1]])
    assert "too few rows to hold any out" in anomaly(f"fit train.csv -o m.npz --model {kind}").err


@every_model
def test_a_columns_unit_changes_no_flag(anomaly, random, kind):
    train, test = correlated(random, 400, 3), 1.5 * correlated(random, 300, 3, 0.8)
    test[random.random(test.shape) < 0.1] = np.nan
    plain = fit_and_score(anomaly, train, test, f"--model {kind}").flags
    unit, zero = np.array([1e-9, 1, 1e9]), np.array([0, 50, 1e10])
    assert 0 < plain.sum() < len(test)
    assert (
        fit_and_score(anomaly, train * unit + zero, test * unit + zero, f"--model {kind}").flags == plain
    ).all()


@every_model
def test_a_score_does_not_depend_on_other_rows(anomaly, random, kind):
    train, test = correlated(random, 300, 3), 3 * random.normal(size=(50, 3))
    test[::4, 1] = np.nan
    scores = fit_and_score(anomaly, train, test, f"--model {kind}").scores
    assert anomaly("score m.npz", write_csv("few.csv", test[::-7])).scores == pytest.approx(
        scores[::-7], rel=1e-10
    )


@every_model
def test_equal_input_gives_an_equal_model_at_any_block_size(anomaly, random, kind, monkeypatch):
    monkeypatch.setattr(summary, "SAMPLE_ROWS", 300)
    rows = correlated(random, 2500, 3)
    rows[random.random(rows.shape) < 0.02] = np.nan
    anomaly(f"fit {write_csv('train.csv', rows)} -o one.npz --model {kind}")
    monkeypatch.setattr(source, "CHUNK_BYTES", 1999)
    anomaly(f"fit train.csv -o two.npz --model {kind}")
    assert Path("one.npz").read_bytes() == Path("two.npz").read_bytes()


@every_model
def test_a_gap_neither_raises_an_alarm_nor_hides_one(anomaly, random, kind):
    train = correlated(random, 800, 3) * [1, 1e9, 1e-6] + [50, 1e10, 0]
    train[random.random(train.shape) < 0.1] = np.nan
    test = [[50, np.nan, 0], [51, np.nan, np.nan], [58, np.nan, 0], [np.nan, 2e10, np.nan]]
    assert fit_and_score(anomaly, train, test, f"--model {kind}").flags.tolist() == [False, False, True, True]


def test_a_gap_is_filled_from_a_cluster_not_from_between_two(anomaly, random):
    train = random.normal(size=(600, 2)) + np.outer(random.random(600) < 0.5, [0, 30])
    assert fit_and_score(anomaly, train, [[0, np.nan], [0, 15]]).flags.tolist() == [False, True]


def test_rows_with_gaps_still_count(anomaly, random):
    rows = correlated(random, 4000, 3)
    gappy = rows.copy()
    gappy[np.arange(4000), random.integers(0, 3, 4000)] = np.nan  # no row is complete
    write_csv("train.csv", gappy)
    found = anomaly("fit train.csv -o m.npz --model gaussian --json").json
    assert found["mean"] == pytest.approx(np.nanmean(gappy, 0))
    assert found["variance"] == pytest.approx(np.nanvar(gappy, 0))
    found = anomaly("fit train.csv -o m.npz --model multivariate --json").json
    assert found["rows"] == 4000
    assert found["covariance"] == pytest.approx(np.cov(rows.T), abs=0.03)


def test_infinite_training_values_are_left_out_and_counted(anomaly):
    write_csv("train.csv", [[1, 4], [np.inf, 6], [3, -np.inf], [5, 1e300]])
    result = anomaly("fit train.csv -o m.npz --model gaussian --json")
    assert result.json["mean"] == [3, 5]
    assert "3 infinite values" in result.err


@pytest.mark.parametrize("options", ["", "--robust"])
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_an_exact_relation_is_reported_and_watched(anomaly, random, options, gaps):
    used, free = random.normal(8e9, 1e9, (2, 600)).round()
    train = np.column_stack([used + free, used, free, random.normal(size=600)])
    train[random.random(train.shape) < gaps] = np.nan
    test = [[16e9, 7e9, 9e9, 0], [16e9, np.nan, 9e9, 0], [16e9, np.nan, np.nan, 0], [16e9, 7e9, 9.001e9, 0]]
    result = fit_and_score(anomaly, train, test, f"--model multivariate {options}")
    assert result.flags.tolist() == [False, False, False, True]
    assert anomaly("inspect m.npz --json").json["relations"] == ["a = b + c"]


def test_multivariate_needs_more_rows_than_columns(anomaly, random):
    write_csv("train.csv", random.normal(size=(4, 6)))
    error = anomaly("fit train.csv -o m.npz --model multivariate", code=2).err
    assert all(words in error for words in ("4 rows", "6 columns", "--model gaussian"))
    assert not Path("m.npz").exists()


@pytest.mark.parametrize("kind", ["gaussian", "multivariate"])
def test_robust_fits_are_not_dragged_along(anomaly, random, kind):
    clean = correlated(random, 1000, 4, 0.5)
    dirty = random.permutation(np.vstack([clean, 9 + random.normal(size=(200, 4))]))
    test = np.vstack([correlated(random, 500, 4, 0.5), 9 + random.normal(size=(100, 4))])
    flags = fit_and_score(anomaly, dirty, test, f"--model {kind} --robust").flags
    assert flags[:500].mean() < 0.03
    assert flags[500:].all()
    assert anomaly("inspect m.npz --json").json["mean"] == pytest.approx(clean.mean(0), abs=0.05)


@every_model
@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_the_false_alarm_rate_holds(anomaly, random, kind, rate):
    train, test = np.split(np.exp(correlated(random, 9000, 4, 0.5) / 2), [3000])
    flags = fit_and_score(anomaly, train, test, f"--model {kind}", f"--false-alarm-rate {rate}").flags
    assert rate / 2 < flags.mean() < rate * 1.7


@every_model
def test_ties_do_not_blow_the_rate(anomaly, random, kind):
    train, test = np.split(random.integers(0, 3, (3000, 2)), [1500])
    assert not fit_and_score(anomaly, train, test, f"--model {kind}").flags.any()


@every_model
def test_anomalies_in_training_do_not_drag_the_threshold_up(anomaly, random, kind):
    train = random.permutation(np.vstack([random.normal(size=(1470, 5)), scattered(random, 30, 5, 8, 40)]))
    assert (
        fit_and_score(anomaly, train, scattered(random, 300, 5, 8, 40), f"--model {kind}").flags.mean() >= 0.9
    )


@every_model
def test_a_burst_in_one_block_does_not_blind_the_model(anomaly, random, kind):
    train = np.column_stack([random.normal(size=500), np.zeros(500)])
    train[101:111, 1] = random.uniform(1, 2, 10)
    assert fit_and_score(anomaly, train, [[0, 30]], f"--model {kind}").flags.all()


@pytest.mark.parametrize(("hosts", "rows", "width"), [(5, 300, 4), (20, 30, 4), (100, 60, 8)])
def test_a_file_sorted_by_host_detects_as_well_as_a_shuffled_one(anomaly, random, hosts, rows, width):
    centres = 5 * random.normal(size=(hosts, width))
    train = centres.repeat(rows, axis=0) + random.normal(size=(hosts * rows, width))
    test = centres.repeat(300 // hosts, axis=0) + scattered(random, 300, width, 6, 8) * np.sqrt(width / 4)
    in_order, shuffled = (
        fit_and_score(anomaly, rows, test).flags.mean() for rows in (train, random.permutation(train))
    )
    assert in_order > shuffled - 0.1 > 0.7


def test_the_rate_holds_when_neighbouring_rows_are_near_copies(anomaly, random):
    train = signal.lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], random.normal(size=(8000, 8)), axis=0)
    assert fit_and_score(anomaly, train.round(3), random.normal(size=(3000, 8))).flags.mean() < 0.025


def test_a_finer_rate_than_the_rows_support_is_extrapolated_with_a_warning(anomaly, random):
    result = fit_and_score(
        anomaly, random.normal(size=(300, 2)), [[3, 2], [30, 0]], "", "--false-alarm-rate 1e-6"
    )
    assert result.flags.tolist() == [False, True]
    assert "extrapolated" in result.err


def test_the_rate_holds_when_no_row_of_a_wide_table_is_complete(anomaly, random, monkeypatch):
    monkeypatch.setattr(summary, "SAMPLE_ROWS", 600)
    rows = correlated(random, 6000, 80, 0.5).round(3)
    rows[random.random(rows.shape) < 0.1] = np.nan
    assert fit_and_score(anomaly, rows[:4000], rows[4000:], "--model multivariate").flags.mean() < 0.025


@pytest.mark.parametrize("clusters", [1, 3])
def test_leaving_one_out_is_filling_each_cell_in_turn(random, clusters):
    mixing = random.normal(size=(5, 5))
    expectation = Clusters(
        random.normal(0, 3, (clusters, 5)), random.dirichlet([5] * clusters), mixing @ mixing.T
    )
    rows = random.normal(0, 3, (300, 5))
    found = expectation.leave_one_out(rows)
    for column in range(5):
        others = np.where(np.arange(5) == column, np.nan, rows)
        assert found[:, column] == pytest.approx(expectation.fill(others)[:, column])
