"""The labelled kinds of anomaly, learnt by a forest that is stacked on the unsupervised score.

A row has two tail probabilities among normal rows: p for the forest's vote, and q for its novelty, which
is the unsupervised score. Its score is −log₁₀ of their weighted harmonic mean, which is itself a tail
probability to a close approximation, however they depend on each other (Wilson, 2019).
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.hashing import fingerprints
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.calibration import Calibration
from anomaly_cli.core.tabular.folds import FOLDS
from anomaly_cli.core.tabular.labels.forest import TREES, Forest, grow

NOVELTY_SHARE = 0.15  # of the false alarms, kept for kinds of anomaly that no label showed
RIDGE = 0.05  # on the scaled covariance, so that an exact relation does not turn rounding into an input
TREE_NORMAL_ROWS, TREE_ANOMALIES = 3000, 500  # a tree sees about so many, at most
LARGEST_INPUT = 1e6  # scaled values are cut off here
LN10 = float(np.log(10))
USUAL = 0.5  # below this novelty, the order of rows says more about their fold than about them
# Past the highest vote of a normal row, p falls like this power of 1 − vote. A vote cannot pass 1, and a
# heavy tail would understate how rare a nearly unanimous one is.
TAIL_POWER = 24


@dataclass(frozen=True)
class Judgement:
    """Rows as their baselines see them."""

    scaled: Floats  # complete, and 0 for a constant
    novelty: Floats  # −log₁₀ q

    def __getitem__(self, rows: Mask | Ints) -> "Judgement":
        return Judgement(self.scaled[rows], self.novelty[rows])


@dataclass(frozen=True)
class NormalRows:
    rows: Judgement
    held_out: Floats  # each one's novelty in a fit without it
    folds: Ints


@dataclass(frozen=True)
class Classifier:
    fingerprints: Floats  # of the anomalies that it learnt from
    precision: Floats  # the inverse covariance of the scaled normal rows
    forest: Forest
    calibration: Calibration  # of the forest's mean vote

    @classmethod
    def load(cls, stored: Stored, width: int) -> "Classifier":
        votes = stored.array("calibration", -1)
        require(len(votes) and (np.diff(votes) >= 0).all(), "calibration")
        precision, forest = stored.array("precision", width, width), Forest.load(stored, 2 * width + 1)
        return cls(stored.array("fingerprints", -1), precision, forest, Calibration(votes))

    def parts(self) -> dict[str, Any]:
        own = {"fingerprints": self.fingerprints, "precision": self.precision}
        return own | {"calibration": self.calibration.scores} | self.forest.parts()

    @property
    def anomalies(self) -> int:
        return len(self.fingerprints)

    def has_seen(self, features: Floats) -> Mask:
        return np.isin(fingerprints(features), self.fingerprints)

    def score(self, rows: Judgement) -> Floats:
        known = self._vote_rarity(_inputs(rows, self.precision)) * LN10 + np.log(1 - NOVELTY_SHARE)
        return np.asarray(np.logaddexp(known, rows.novelty * LN10 + np.log(NOVELTY_SHARE)) / LN10)

    def blame(self, rows: Judgement) -> Floats:
        """Each feature's part in the vote, in deviations: the largest part is as rare as the vote is."""
        inputs = _inputs(rows, self.precision)
        parts = self.forest.contributions(inputs)[:, :-1].reshape(len(inputs), 2, len(self.precision))
        parts = parts.sum(axis=1).clip(0)
        shares = parts / parts.max(axis=1, keepdims=True).clip(1e-9)
        return np.asarray(shares * np.sqrt(2 * LN10 * self._vote_rarity(inputs))[:, None])

    def _vote_rarity(self, inputs: Floats) -> Floats:
        """−log₁₀ p."""
        votes, highest = self.forest.mean_votes(inputs), self.calibration.scores[-1]
        shortfall = np.maximum(1 - votes, 1e-9) / max(1 - highest, 1e-9)
        within = self.calibration.normalised(np.minimum(votes, highest))
        return np.asarray(within - TAIL_POWER * np.log10(np.minimum(shortfall, 1)))


def fit_classifier(normal: NormalRows, anomalies: Judgement, features: Floats, seed: int) -> Classifier:
    """`features` are those of the `anomalies`.

    Each tree is denied two folds of the normal rows, so every one of them has trees that never saw it.
    """
    random = np.random.default_rng(seed)
    scaled, width = normal.rows.scaled, normal.rows.scaled.shape[1]
    covariance = np.cov(scaled.clip(-LARGEST_INPUT, LARGEST_INPUT).T, bias=True).reshape(width, width)
    precision = np.asarray(np.linalg.inv(covariance + RIDGE * np.eye(width)), float)
    unseen = _inputs(Judgement(scaled, normal.held_out), precision)
    labelled = _inputs(anomalies, precision)

    denied = np.resize(list(combinations(range(FOLDS), 2)), (TREES, 2))
    out_of_bag = (normal.folds[:, None, None] == denied).any(axis=2)  # (rows, trees)
    normal_shown = _at_most(TREE_NORMAL_ROWS, ~out_of_bag, random)
    labelled_shown = _at_most(TREE_ANOMALIES, np.ones((len(labelled), TREES), bool), random)
    anomalous = np.repeat([False, True], [len(unseen), len(labelled)])
    forest = grow(np.vstack([unseen, labelled]), anomalous, np.vstack([normal_shown, labelled_shown]), random)

    # Copies of a row are flagged all together, so none may get a higher vote in use than it does here.
    votes = np.maximum(
        forest.votes(unseen).mean(axis=1, where=out_of_bag),
        forest.mean_votes(_inputs(normal.rows, precision)),
    )
    return Classifier(fingerprints(features), precision, forest, Calibration(np.sort(votes)))


def _inputs(rows: Judgement, precision: Floats) -> Floats:
    """Each feature, its residual given the others (a broken relation then takes one cut), and the novelty."""
    scaled = rows.scaled.clip(-LARGEST_INPUT, LARGEST_INPUT)
    return np.column_stack([scaled, scaled @ precision, rows.novelty.clip(USUAL, LARGEST_INPUT)])


def _at_most(most: int, shown: Mask, random: np.random.Generator) -> Mask:
    return np.asarray(shown & (random.random(shown.shape, np.float32) * shown.sum(axis=0) < most))
