"""Choosing among the models and their settings, with labelled rows."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core import progress
from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Model
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.series.learnt import ALONE
from anomaly_cli.core.tabular.fitting.summary import Summary
from anomaly_cli.core.tabular.fitting.training import train
from anomaly_cli.core.tabular.labels.supervision import cross_fitted
from anomaly_cli.core.tabular.model import TableModel
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tuning.metrics import Curve

JUDGED_ROWS = 10_000  # of each class; more would not change the ranking
FEWEST_ROWS = 3  # of each class, or the default stays
FEWEST_TO_WEIGH = 10  # anomalies, before they may say which columns matter
LEAST_WEIGHT = 0.15  # a column that mattered to no labelled anomaly is still watched


@dataclass(frozen=True)
class Entry:
    name: str
    roc_auc: float
    average_precision: float
    gain: float  # in ROC-AUC over the default, less a margin for chance


@dataclass(frozen=True)
class Candidate:
    """A model, and scores for the labelled rows that owe nothing to their own labels."""

    model: Model
    scores: Floats
    settings: Settings | None = None  # None for the model as it was


def rivals(default: Settings, weights: Floats | None) -> dict[str, Settings]:
    found = {}
    for model in ("gaussian", "multivariate"):
        found[model] = replace(default, model=model)
        found[f"{model}, robust"] = replace(default, model=model, robust=True)
    for gamma_scale in (0.5, 2, 8, 32, 128):
        name, untrimmed = (
            f"svdd, γ = {gamma_scale}/n",
            replace(default, gamma_scale=gamma_scale, contamination=0),
        )
        found[name] = untrimmed
        if gamma_scale < 128:
            found[f"{name}, whitened"] = replace(untrimmed, whitening=1)
            found[f"{name}, trimmed"] = replace(untrimmed, contamination=0.25)
    for gamma_scale in (2, 16) if weights is not None else ():
        weighted = replace(default, gamma_scale=gamma_scale, contamination=0, feature_weights=weights)
        found[f"svdd, γ = {gamma_scale}/n, columns weighted"] = weighted
    return found


def search(
    summary: Summary, incumbent: Candidate, values: Floats, groups: Groups | None, anomalous: Mask, seed: int
) -> tuple[Candidate, list[Entry]]:
    """The winner and the leaderboard, winner first. A rival must beat the default by more than chance."""
    old, default = incumbent.model, Settings(seed=seed)
    random = np.random.default_rng(seed)
    odd, normal = (random.permutation(np.flatnonzero(rows))[:JUDGED_ROWS] for rows in (anomalous, ~anomalous))
    judged = np.concatenate([odd, normal])
    sample, labels = (values[judged], groups and groups[judged]), anomalous[judged]

    ready = {}
    # A series, or what other labels taught, cannot be had again from these training rows: it is the default.
    taught_elsewhere = old.facts().learnt_anomalies and not old.was_taught(values[anomalous]).any()
    if old.needs_forecasts or taught_elsewhere:
        ready["the model as it is"] = incumbent
    plain = train(summary, old.columns, default)
    ready["svdd (default)"] = Candidate(plain, plain.score(values, groups), default)
    if len(odd) >= FEWEST_ROWS:
        taught, held_out = cross_fitted(plain, summary, values, groups, anomalous, seed)
        ready["svdd, learning from the labels"] = Candidate(taught, held_out, default)

    others = rivals(
        default, _feature_weights(plain, *sample, labels) if len(odd) >= FEWEST_TO_WEIGH else None
    )
    scores = {name: candidate.scores[judged] for name, candidate in ready.items()}
    entries = _leaderboard(scores | _tried(others, summary, old.columns, *sample), labels)
    if (winner := ready.get(entries[0].name)) is None:
        settings = others[entries[0].name]
        model = train(summary, old.columns, settings)
        winner = Candidate(model, model.score(values, groups), settings)
    if winner is not incumbent and old.series:  # `watch` goes on with its chart
        winner = replace(winner, model=replace(winner.model, series=replace(old.series, scored_by=ALONE)))
    return winner, entries


def _tried(
    rivals: dict[str, Settings], summary: Summary, columns: Columns, values: Floats, groups: Groups | None
) -> dict[str, Floats]:
    """The scores that each rival gives these rows, less the rivals that the training rows do not suit."""

    def scores_of(settings: Settings) -> Floats | None:
        with suppress(UserError):
            return train(summary, columns, settings, calibrate=groups is not None).score(values, groups)
        return None

    found = {}
    for done, (name, scores) in enumerate(
        zip(rivals, ordered_map(scores_of, rivals.values()), strict=True), 1
    ):
        progress.current.begin(f"Tried {done} of {len(rivals)} models")
        if scores is not None:
            found[name] = scores
    return found


def _leaderboard(scores: dict[str, Floats], anomalous: Mask) -> list[Entry]:
    """The winner, then the rest by ROC-AUC. The first of `scores` is the default."""
    default = _placements(next(iter(scores.values())), anomalous)
    entries = []
    for name, own in scores.items():
        curve = Curve.of(own, anomalous)
        gain = _gain(_placements(own, anomalous), default)
        entries.append(Entry(name, curve.roc_auc or 0, curve.average_precision or 0, gain))
    best = max(entries, key=lambda entry: entry.gain)
    return sorted(entries, key=lambda entry: (entry is not best, -entry.roc_auc))


def _feature_weights(model: TableModel, values: Floats, groups: Groups | None, anomalous: Mask) -> Floats:
    """Weights for the features, by how well the blame on each one alone tells the classes apart."""
    features = model.columns.features(values)
    blame = np.empty(features.shape)
    with np.errstate(all="ignore"):
        for baseline, at in model.baselines(groups):
            blame[at] = baseline.blame(features[at])
    lift = np.array([_placements(column, anomalous)[0].mean() - 0.5 for column in blame.T])
    weights: Floats = (np.maximum(lift, 0) + 0.3 / np.sqrt(anomalous.sum())) ** 2
    weights /= np.sqrt(np.mean(weights**2))
    return np.maximum(weights, LEAST_WEIGHT)


def _placements(scores: Floats, anomalous: Mask) -> tuple[Floats, Floats]:
    """For each row, the share of the other class that it is ranked rightly against. Each averages ROC-AUC."""

    def share_below(own: Floats, others: Floats) -> Floats:
        others = np.sort(others)
        return (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (2 * len(others))

    odd, normal = scores[anomalous], scores[~anomalous]
    return share_below(odd, normal), 1 - share_below(normal, odd)


def _gain(wins: tuple[Floats, Floats], default: tuple[Floats, Floats]) -> float:
    """The paired standard error is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    odd, normal = (ours - theirs for ours, theirs in zip(wins, default, strict=True))
    if min(len(odd), len(normal)) < FEWEST_ROWS:
        return 0.0
    error = np.sqrt(odd.var(ddof=1) / len(odd) + normal.var(ddof=1) / len(normal))
    # A handful of anomalies says little even about its own scatter.
    return float(odd.mean() - error * (0.5 + 10 / min(len(odd), len(normal))))
