"""The two ways to fit an SVDD: as the textbook has it, and with every choice made for the user."""

from collections.abc import Callable

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value, squared_norms, thinned
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.tabular.detectors.clustering import fit_clusters
from anomaly_cli.core.tabular.detectors.expectation import Clusters
from anomaly_cli.core.tabular.detectors.protocol import Detector, Fit
from anomaly_cli.core.tabular.detectors.svdd.kernels import Kernel, Linear, Poly, Rbf
from anomaly_cli.core.tabular.detectors.svdd.selection import mode_weights, modes, worth_learning
from anomaly_cli.core.tabular.features import scaling
from anomaly_cli.core.tabular.features.scaling import Affine
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.settings import Settings

RBF_NU = 0.5  # caps any one row's weight, so that an anomaly left in cannot make a normal island
REACH = 4.0  # deviations, at which a heavy tail is made to end
ROUNDING = 2e-4  # how far apart two machines' scores may be in single precision
OTHER_NU = 0.05  # a polynomial sphere is global, and has no islands


Solver = Callable[[Floats, Kernel, Affine, float, Clusters, Floats | None, bool], Detector]  # `fit_svdd`


def _as_specified(standard: scaling.Scaling, settings: Settings, gamma_scale: float) -> tuple[Kernel, Affine]:
    """The kernel on standardised or raw columns. Only `poly` feels a shift, so the rest stay centred."""
    spread = np.ones_like(standard.scale) if settings.scale else standard.scale
    shifted = settings.kernel == "poly" and not settings.scale
    whitening = Affine(spread, standard.centre if shifted else np.zeros_like(spread))
    if settings.kernel == "rbf":
        return Rbf(settings.gamma or gamma_scale / (float(spread @ spread) or 1)), whitening
    return Poly(settings.degree) if settings.kernel == "poly" else Linear(), whitening


def classic(sample: TrainingSample, settings: Settings, solve: Solver) -> Fit:
    standard = scaling.standard(sample.moments)
    rows = standard.apply(sample.rows)
    nu = settings.nu or 1 / ((settings.cost or 1) * len(rows))
    if nu > 1 + 1e-12:
        raise UserError(
            f"-C {settings.cost:g} is below 1/m = {1 / len(rows):.6g}: {len(rows):,} weights of at most C "
            "cannot sum to 1. Raise -C, or give --nu."
        )
    clusters = fit_clusters(rows)
    kernel, whitening = _as_specified(standard, settings, 1)
    whitened = whitening(clusters.fill(rows))

    def fit(part: Mask | slice) -> Detector:
        return solve(whitened[part], kernel, whitening, min(nu, 1), clusters, None, True)

    return Fit(standard, rows, fit(slice(None)), fit)


def automatic(sample: TrainingSample, settings: Settings, solve: Solver) -> Fit:
    """Scale robustly and bend heavy tails; whiten thin directions; take rows evenly from the centre outwards;
    leave out the isolated ones; solve; and lift the weights of sparse modes.

    A width or a kernel that the user chose refers to plainly standardised columns, and has no modes.
    """
    self_tuned = settings.kernel == "rbf" and settings.scale and settings.gamma is None
    scaled = scaling.standard(sample.moments)
    if self_tuned:
        linear = scaling.spanning(scaling.clipped(sample.rows), sample.moments)
        scaled = scaling.bent(linear, sample.rows, REACH)
    rows = scaled.apply(sample.rows)
    most = settings.max_samples
    some = rows[np.random.default_rng(settings.seed).permutation(len(rows))[:most]]
    clusters = fit_clusters(some)
    filled = clusters.fill(rows)
    kernel, whitening = _as_specified(scaled, settings, settings.gamma_scale)
    if self_tuned:
        whitening = _partial_whitening(clusters.covariance, len(some), settings.whitening)
    if settings.feature_weights is not None:
        whitening = Affine(whitening.matrix * settings.feature_weights, whitening.shift)

    # Evenly spaced in this order, a sample has a small outlying cluster in its true share.
    outwards = np.argsort(squared_norms(filled).round(9), kind="stable")

    mode = modes(filled, clusters) if self_tuned else np.zeros(len(rows), int)
    whitened = whitening(filled)
    seen = whitened if self_tuned else filled

    def choose(part: Mask) -> Ints:
        chosen = thinned(outwards[part[outwards]], most)
        each = (chosen[at] for _, at in positions_by_value(mode[chosen]))
        return np.concatenate([own[worth_learning(seen[own], settings.contamination)] for own in each])

    def fit(chosen: Ints) -> Detector:
        weights = mode_weights(seen[chosen], mode[chosen], settings.gamma_scale / max(rows.shape[1], 1))
        return solve(whitened[chosen], kernel, whitening, _nu(settings), clusters, weights, not self_tuned)

    # Equal weights are quick because ν = 1 leaves nothing to solve, and the folds do not choose rows afresh.
    first = choose(np.ones(len(rows), bool))

    def refit(part: Mask) -> Detector:
        return fit(first[part[first]] if settings.equal_weights else choose(part))

    return Fit(
        scaled, rows, fit(first), refit, test_columns=self_tuned, rounding=ROUNDING if self_tuned else 0
    )


def _nu(settings: Settings) -> float:
    if settings.equal_weights:
        return 1
    return RBF_NU if settings.kernel == "rbf" else OTHER_NU


def _partial_whitening(within: Floats, rows: int, floor: float) -> Affine:
    """Raise each variance within clusters to `floor`, so that a broken relation or a lone host counts.

    Full whitening would also blow up noise. A variance below 1 / rows is not believed.
    """
    variances, directions = np.linalg.eigh(within)
    factors = np.sqrt(np.maximum(1, floor / (variances + 1 / rows)))
    return Affine((directions * factors) @ directions.T, np.zeros(len(variances)))
