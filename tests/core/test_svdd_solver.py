"""The solver and its OSQP block step, against an interior-point solver."""

import clarabel
import numpy as np
import pytest
from scipy import sparse
from support import fit_and_score

from anomaly_cli.core.tabular.detectors.svdd import block_step, solver
from anomaly_cli.core.tabular.detectors.svdd.block_step import improve_block
from anomaly_cli.core.tabular.detectors.svdd.box import Box
from anomaly_cli.core.tabular.detectors.svdd.kernels import Linear, Poly, Rbf


def minimiser(matrix, linear, box, total):
    """Of ½ xᵀ matrix x + linearᵀx, in the box and with Σx = total."""
    size = len(matrix)
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_rel, settings.tol_gap_abs = False, 1e-11, 1e-11
    constraints = sparse.csc_matrix(np.vstack([np.ones(size), np.eye(size), -np.eye(size)]))
    limits = np.concatenate([[total], box.high, -box.low])
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(2 * size)]
    quadratic = sparse.csc_matrix(np.triu(matrix))
    return np.array(clarabel.DefaultSolver(quadratic, linear, constraints, limits, cones, settings).solve().x)


def gram(kernel, rows):
    return kernel.finish(kernel.left(rows) @ kernel.right(rows))


def signed_box(random, size, negatives):
    costs, negative = random.uniform(0.3, 2, size), np.arange(size) < negatives
    return Box(-costs * negative, costs * ~negative)


def assert_feasible(weights, box, total):
    assert (box.low <= weights).all()
    assert (weights <= box.high).all()
    assert weights.sum() == pytest.approx(total, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_projection_finds_the_nearest_feasible_point(seed):
    random = np.random.default_rng(seed)
    box, point = signed_box(random, 40, 10), random.normal(size=40)
    assert box.project(point, 7) == pytest.approx(minimiser(np.eye(40), -point, box, 7), abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_every_block_step_all_but_solves_its_block(monkeypatch, seed):
    """A trade between the worst pair, which is all that is left without OSQP, wins a few percent."""
    random, shares = np.random.default_rng(seed), []

    def checked(matrix, weights, gradient, box):
        moved = improve_block(matrix, weights, gradient, box)
        best = minimiser(matrix, gradient, Box(box.low - weights, box.high - weights), 0)
        won, possible = (-gradient @ step - step @ matrix @ step / 2 for step in (moved - weights, best))
        assert_feasible(moved, box, weights.sum())
        shares.append(won / possible)
        return moved

    monkeypatch.setattr(block_step, "improve_block", checked)
    rows = random.normal(size=(400, 3 + seed))
    solver.solve(Rbf(2 / rows.shape[1]), rows, 80, signed_box(random, 400, seed % 2 * 30), rough=True)
    assert min(shares) > 0.95
    assert len(shares) <= 10


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", [Rbf(0.4), Poly(2), Linear()], ids=lambda kernel: kernel.name)
def test_negative_examples_and_bounds_for_each_row(monkeypatch, kernel, seed):
    monkeypatch.setattr("anomaly_cli.core.tabular.detectors.svdd.matrix.HELD_ROWS", 200 * (seed % 2))
    monkeypatch.setattr(solver, "COARSE_FROM", 100)
    random = np.random.default_rng(seed)
    rows, box, total = random.normal(size=(200, 4)), signed_box(random, 200, 10 * seed), 40
    matrix = gram(kernel, rows)
    linear = -total / 2 * np.diag(matrix)
    solution = solver.solve(kernel, rows, total, box)
    weights, best = solution.alpha * total, minimiser(matrix, linear, box, total)
    assert_feasible(weights, Box(box.low - 1e-12, box.high + 1e-12), total)
    ours, theirs = (point @ matrix @ point / 2 + linear @ point for point in (weights, best))
    assert ours == pytest.approx(theirs, rel=1e-7)

    # The primal pays for normal rows outside the sphere and negative examples inside it.
    distances = np.diag(matrix) - 2 * matrix @ solution.alpha + solution.centre_norm
    radius_squared = solution.centre_norm + isinstance(kernel, Rbf) - solution.surface
    excess = distances - radius_squared
    primal = radius_squared + np.maximum(box.high * excess, box.low * excess).sum() / total
    duality_gap = primal + 2 * ours / total**2
    assert -1e-9 < duality_gap < 1e-5 * primal


@pytest.mark.parametrize("seed", range(12))
def test_poly_and_linear_match_an_independent_solver(anomaly, seed):
    random = np.random.default_rng(seed)
    rows, degree, scale = random.integers(20, 220), seed % 4, seed % 3 > 0
    train = random.normal(1, 2, (rows, random.integers(1, 7)))
    cost = [1 / rows, 0.06, 0.3, 5][seed // 3]
    seen = (train - train.mean(0)) / train.std(0) if scale else train
    kernel = (seen @ seen.T + 1) ** degree if degree else seen @ seen.T
    options = f"-C {cost} --kernel {f'poly --degree {degree}' if degree else 'linear'}"
    options += "" if scale else " --no-scale"
    result = fit_and_score(anomaly, train, train, options)
    found = anomaly("inspect m.npz --json").json
    best = minimiser(2 * kernel, -np.diag(kernel), Box(np.zeros(rows), np.full(rows, cost)), 1)
    assert found["dual_objective"] == pytest.approx(best @ kernel @ best - best @ np.diag(kernel), rel=1e-6)
    primal = found["radius_squared"] + cost * np.maximum(result.scores - found["radius_squared"], 0).sum()
    assert primal == pytest.approx(-found["dual_objective"], rel=1e-5)
    assert result.flags.sum() <= 1 / cost
