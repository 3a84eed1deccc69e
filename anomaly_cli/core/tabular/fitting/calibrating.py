"""What the training rows score when they are held out, and which of them are outliers."""

from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import (
    Floats,
    Ints,
    Mask,
    medians,
    mostly_zero,
    squared_distances,
    squared_norms,
    thinned,
)
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.tabular.calibration import Calibration
from anomaly_cli.core.tabular.detectors import robust
from anomaly_cli.core.tabular.detectors.one_sided import score_scaled
from anomaly_cli.core.tabular.detectors.protocol import Detector, Fit
from anomaly_cli.core.tabular.detectors.svdd.selection import CROWD
from anomaly_cli.core.tabular.features.tails import CLUMP_WIDTH, Tails, few
from anomaly_cli.core.tabular.fitting.summary import SAMPLE_ROWS
from anomaly_cli.core.tabular.folds import FOLDS, deal_folds, distinct_rows
from anomaly_cli.core.tuning.thresholds import DEFAULT_RATE

# Taking a normal row for an outlier adds 1 / rows to the false alarms, so the test for outliers may err
# more often in a long table: by one part in this many for each row.
RISK_ROWS = 4000
ROWS_FOR_THREADS = 3000
RECORD_RATE = 0.003  # the least share of normal rows that is expected to pass some edge
MOST_CAUTION = 2  # a burst in one block must not switch the tests of single columns off


def can_hold_out(detector: Detector, rows: int, width: int) -> bool:
    needed = width if detector.inverts_covariance else 0
    return bool(rows >= FOLDS and rows - np.ceil(rows / FOLDS) > needed)


def held_out_scores(fit: Fit, sides: Floats, folds: Ints) -> Floats:
    """The score of each of `fit.rows` from a fit without its fold. Rows of fold −1 are in no fit."""
    scores = np.empty(len(fit.rows))

    def hold_out(fold: int) -> None:
        held = folds == fold
        detector = fit.detector if fold < 0 else fit.refit(~held & (folds >= 0))
        scores[held] = score_scaled(detector, fit.rows[held], sides)

    list((ordered_map if len(scores) > ROWS_FOR_THREADS else map)(hold_out, np.unique(folds)))
    return scores + fit.offset


def calibrated(fit: Fit, values: Floats, sides: Floats, *, dirty: bool) -> tuple[Calibration, Tails | None]:
    """`values` are the fit's rows before scaling. With `dirty`, a large share of them may be anomalies."""
    tails = _tails(thinned(values, SAMPLE_ROWS), patterns=True)
    if not can_hold_out(fit.detector, *values.shape):
        scores = score_scaled(fit.detector, fit.rows, sides) + fit.offset
        return Calibration(np.sort(scores), scores), tails if fit.test_columns else None
    folds = deal_folds(fit.rows)
    scores = held_out_scores(fit, sides, folds)
    some = thinned(np.arange(len(scores)), SAMPLE_ROWS)
    scores, rows, values, folds = scores[some], fit.rows[some], values[some], folds[some]
    # Equal rows are flagged all together, so none may score higher in the final model than it does here.
    kinds = distinct_rows(rows)[1]
    if (tied := np.bincount(kinds)[kinds] > 1).any():
        final = score_scaled(fit.detector, rows[tied], sides) + fit.offset
        scores[tied] = np.maximum(scores[tied], final + fit.rounding)
    outside = tails.outside(values)
    if dirty:
        squared = 2 * np.maximum(scores - fit.offset, 0)
        outliers = squared > robust.fence(squared, rows.shape[1], len(rows))
    else:
        outliers = outside.any(axis=1) | _scattered(rows, scores)
    calibration = Calibration(np.sort(scores if outliers.all() else scores[~outliers]), scores)
    if not fit.test_columns:
        return calibration, None
    return calibration, _cautious(tails, np.where(outside, np.nan, values), folds)


def _tails(values: Floats, *, patterns: bool) -> Tails:
    return Tails.of(values, CROWD, min(len(values) / RISK_ROWS, 1), patterns=patterns)


def _scattered(rows: Floats, scores: Floats) -> Mask:
    """The rows that score past the end of the tail, unless they lie together or hold a rare count."""
    far = np.flatnonzero(_tails(scores[:, None], patterns=False).above(scores[:, None]))
    scattered, deviations = np.zeros(len(rows), bool), np.nan_to_num(rows - medians(rows))
    if len(far) and rows.size:
        sparse, odd = mostly_zero(deviations), deviations[far]
        company = (squared_distances(odd, odd) <= (CLUMP_WIDTH / 2) ** 2 * squared_norms(odd)).sum(axis=0)
        scattered[far] = (company <= few(len(rows))) & ~sparse[np.abs(odd).argmax(axis=1)]
    return scattered


def _cautious(tails: Tails, values: Floats, folds: Ints) -> Tails:
    """Drift, or copies among the rows, make new values pass the edges more often than the tails suggest."""
    rarities = []
    for fold in np.unique(folds):
        of_others = Tails.of(values[folds != fold], 0, 1, patterns=True)
        rarities.append(of_others.rarities(values[folds == fold]).max(axis=1, initial=0))
    caution = np.quantile(np.concatenate(rarities), 1 - DEFAULT_RATE) / -np.log10(DEFAULT_RATE)
    # However many rows there were, a bare record is no alarm: it may be a small cluster's ordinary edge.
    rows = min(tails.rows, max(len(tails.edge), 1) / RECORD_RATE)
    return replace(tails, rows=rows, caution=float(np.clip(caution, 1, MOST_CAUTION)))
