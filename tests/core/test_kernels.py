"""Kernel sums against SciPy, and what single precision must not change."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from support import fit_and_score, write_csv

from anomaly_cli.core.tabular.detectors.svdd.kernels import Rbf


def log_sums(kernel, rows, vectors, weights, precision):
    return kernel.log_sums(kernel.left(rows), kernel.right(vectors), weights, precision)


@pytest.mark.parametrize(
    ("precision", "gamma", "error"),
    [("double", 0.5, 1e-9), ("double", 400, 1e-9), ("single", 2, 1e-4), ("interpolated", 2, 0.04)],
)
def test_sums_are_right_near_and_far(random, precision, gamma, error):
    vectors, weights = random.normal(size=(700, 9)), random.dirichlet(np.ones(700))
    rows = np.vstack([vectors[:50], random.normal(size=(600, 9)) * np.geomspace(0.1, 30, 600)[:, None]])
    expected = logsumexp(-gamma * cdist(rows, vectors, "sqeuclidean"), axis=1, b=weights)
    assert log_sums(Rbf(gamma), rows, vectors, weights, precision) == pytest.approx(
        expected, abs=error, rel=1e-12
    )


def test_interpolated_sums_follow_straight_lines_between_the_powers_of_two(random):
    vectors, weights = random.normal(size=(700, 9)), random.dirichlet(np.ones(700))
    rows, knots = np.vstack([vectors[:50], random.normal(size=(600, 9))]), np.arange(-400, 2)
    exponents = -2 * cdist(rows, vectors, "sqeuclidean") / np.log(2)
    expected = np.log(np.interp(exponents, knots, 2.0**knots) @ weights * 2 * np.log(2) ** 2)
    assert log_sums(Rbf(2), rows, vectors, weights, "interpolated") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("size", [1e3, 1e12, 1e17, 1e25, 1e60])
def test_a_huge_row_is_far_however_its_exponents_overflow(random, size):
    vectors, weights = random.normal(size=(600, 3)), np.full(600, 1 / 600)
    rows = np.vstack([np.eye(3) * size, -np.eye(3) * size, np.zeros((1, 3))])
    found = log_sums(Rbf(1), rows, vectors, weights, "interpolated")
    assert found[:-1] == pytest.approx(-(size**2), rel=0.01)
    assert found[-1] == pytest.approx(log_sums(Rbf(1), rows[-1:], vectors, weights, "double")[0], abs=0.04)


@pytest.mark.parametrize("precision", ["single", "interpolated"])
@pytest.mark.parametrize("width", [1, 6, 12, 70])
def test_a_rows_place_does_not_show_in_single_precision(random, width, precision):
    vectors, rows = random.normal(size=(601, width)), random.normal(size=(900, width))
    kernel, weights = Rbf(2 / width), random.dirichlet(np.ones(601))
    whole = log_sums(kernel, rows, vectors, weights, precision)
    for part in (random.permutation(900), np.s_[5:6], np.s_[::-7]):
        assert (log_sums(kernel, rows[part], vectors, weights, precision) == whole[part]).all()


@pytest.mark.parametrize(("options", "single"), [("", 1), ("--gamma 1", 0), ("--nu 0.5", 0)])
def test_only_the_automatic_kernel_uses_single_precision(anomaly, random, options, single):
    anomaly(f"fit -o m.npz {options}", write_csv("train.csv", random.normal(size=(1500, 4))))
    assert np.load("m.npz")["single"] == np.load("m.npz")["interpolated"] == single


def test_equal_rows_at_the_threshold_survive_another_machines_rounding(anomaly, random):
    rows = random.integers(0, 3, (4000, 4))
    result = fit_and_score(anomaly, rows, rows)
    assert np.load("m.npz")["single"]
    assert anomaly("inspect m.npz --json").json["threshold"] - result.scores[~result.flags].max() > 1e-4
