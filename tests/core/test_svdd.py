from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import OneClassSVM
from support import fit_and_score, scattered, write_csv

from anomaly_cli.core.tabular.detectors.svdd import solver


def standardised(train, rows):
    return (rows - train.mean(0)) / train.std(0)


@pytest.mark.parametrize(
    ("rows", "width", "nu", "gamma"),
    [
        (60, 1, 0.2, 1),
        (300, 2, 0.05, 0.5),
        (300, 2, 0.5, 4),
        (500, 8, 0.1, 0.4),
        (2500, 5, 0.03, 0.2),
        (200, 3, 0.002, 0.3),
    ],
)
def test_rbf_matches_one_class_svm(anomaly, random, rows, width, nu, gamma):
    train, test = random.gamma(3, size=(rows, width)) * 100, random.gamma(3, size=(200, width)) * 120
    result = fit_and_score(anomaly, train, test, f"--nu {nu} --gamma {gamma}")
    peer = OneClassSVM(nu=nu, gamma=gamma, tol=1e-9).fit(standardised(train, train))
    sums = peer.score_samples(standardised(train, test)) / (nu * rows)
    assert np.exp(-result.scores) == pytest.approx(sums, abs=2e-4 * sums.max())
    alpha = peer.dual_coef_[0] / (nu * rows)
    norm = alpha @ peer.score_samples(peer.support_vectors_) / (nu * rows)
    found = anomaly("inspect m.npz --json").json
    assert found["dual_objective"] + 1 == pytest.approx(norm, rel=1e-6)
    assert found["radius_squared"] == pytest.approx(1 + norm - 2 * peer.offset_[0] / (nu * rows), rel=1e-4)


def test_with_no_free_support_vector_the_radius_is_mid_interval(anomaly):
    result = fit_and_score(
        anomaly, [[-3], [-1], [1], [3]], [[2.2], [2.3]], "-C 0.5 --kernel linear --no-scale"
    )
    assert anomaly("inspect m.npz --json").json["radius_squared"] == pytest.approx((1 + 9) / 2)
    assert result.flags.tolist() == [False, True]


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_a_hard_margin_holds_every_row_even_duplicates(anomaly, random, kernel):
    train = random.normal(size=(80, 3)).repeat(4, axis=0)
    assert not fit_and_score(anomaly, train, train, f"-C 3 --kernel {kernel}").flags.any()


def test_the_default_gamma_and_the_bandwidth(anomaly, random):
    rows = random.normal(size=(100, 4)) * 3
    write_csv("train.csv", rows)
    expected = {"": 1 / 4, "--no-scale": 1 / rows.var(0).sum(), "--bandwidth 5": 1 / 25}
    for options, gamma in expected.items():
        assert anomaly(f"fit train.csv -o m.npz --nu 0.1 --json {options}").json["gamma"] == pytest.approx(
            gamma
        )


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-C 0.002499", "below 1/m"),
        ("--nu 0.1 -C 1", "cannot be used together"),
        ("--nu nan", "finite"),
        ("--degree 3", "--kernel poly"),
        ("--nu 0.1 --model gaussian", "--model svdd"),
        ("--robust", "--model gaussian"),
        ("--epsilon 0.1", "density"),
        ("--gamma 1e12", "too narrow"),
    ],
)
def test_impossible_settings_are_refused(anomaly, options, words):
    assert words in anomaly(f"fit train.csv -o new.npz {options}", code=2).err
    assert not Path("new.npz").exists()


@pytest.mark.usefixtures("model")
def test_a_fit_that_did_not_converge_saves_nothing(anomaly, monkeypatch):
    monkeypatch.setattr(solver, "MAX_ROUNDS", 1)
    assert "did not converge" in anomaly("fit train.csv -o new.npz --nu 0.1", code=2).err
    assert not Path("new.npz").exists()


@pytest.mark.usefixtures("model")
def test_a_classic_fit_is_calibrated_only_on_request(anomaly, random):
    assert "support vectors, so" in anomaly("fit train.csv -o m.npz --nu 0.01 --gamma 8").err
    assert "not calibrated" in anomaly("score m.npz train.csv --false-alarm-rate 0.1", code=2).err
    assert "warning" not in anomaly("fit train.csv -o m.npz --nu 0.1 --false-alarm-rate 0.02").err
    fresh = write_csv("fresh.csv", random.normal([10, 20], 1, (2000, 2)))
    assert anomaly("score m.npz --false-alarm-rate 0.05", fresh).flags.mean() == pytest.approx(
        0.05, abs=0.025
    )


def test_the_default_flags_a_rings_hole(anomaly, random):
    angles = random.uniform(0, 2 * np.pi, 1000)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * random.normal(1, 0.07, (1000, 1))
    assert fit_and_score(anomaly, ring, [[0, 0], [0, 1], [0, np.nan]]).flags.tolist() == [True, False, False]


@pytest.mark.parametrize("spread", [0.2, 1])
def test_a_small_regular_cluster_stays_normal(anomaly, random, spread):
    train = random.permutation(np.vstack([random.normal(size=(1940, 4)), random.normal(9, spread, (60, 4))]))
    assert fit_and_score(anomaly, train, random.normal(9, spread, (3000, 4))).flags.mean() < 0.05


def test_support_vectors_are_bounded(anomaly, random):
    write_csv("train.csv", random.normal(size=(6000, 12)))
    found = anomaly("fit train.csv -o m.npz --json").json
    assert (found["rows"], found["model"]) == (6000, "svdd")
    assert found["support_vectors"] <= 2000


def test_a_fleet_of_small_distinct_hosts_is_not_trimmed_away(anomaly, random):
    hosts = random.normal(0, 6, (80, 6))
    train = np.repeat(hosts, 50, axis=0) + random.normal(size=(4000, 6))
    test = np.repeat(hosts, 5, axis=0) + scattered(random, 400, 6, 7, 10)
    assert fit_and_score(anomaly, train, test).flags.mean() > 0.85


@pytest.mark.parametrize("seed", range(4))
def test_a_small_cluster_keeps_its_share_of_the_sample(anomaly, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(10_200, 4)).round(3)
    rows[:470] += 8  # 2.7% of the training rows, close to the least that counts as a crowd
    assert fit_and_score(anomaly, rows[200:], rows[:200]).flags.mean() <= 0.025
