"""Choosing among the models and their settings, with labelled rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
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
class Scored:
    """A model, and scores for the labelled rows that owe nothing to their own labels."""

    model: Model
    scores: Floats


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
    summary: Summary,
    incumbent: Scored,
    values: Floats,
    groups: Groups | None,
    anomalous: Mask,
    seed: int,
    progress: Callable[[int, int], None],
) -> tuple[Scored, list[Entry]]:
    """The winner and the leaderboard, winner first. A rival must beat the default by more than chance."""
    random, old = np.random.default_rng(seed), incumbent.model
    odd, normal = (random.permutation(np.flatnonzero(rows))[:JUDGED_ROWS] for rows in (anomalous, ~anomalous))
    judged = np.concatenate([odd, normal])
    some, labels = (values[judged], groups and groups[judged]), anomalous[judged]

    def scored(settings: Settings) -> Scored:
        model = train(summary, old.columns, settings)
        return Scored(model, model.score(values, groups))

    plain = train(summary, old.columns, Settings(seed=seed))
    # A series, or what other labels taught, cannot be had again from these training rows: it is the default.
    unseen = old.facts().learnt_anomalies and not old.was_taught(values[anomalous]).any()
    ready = {"the model as it is": incumbent} if old.needs_forecasts or unseen else {}
    ready["svdd (default)"] = Scored(plain, plain.score(values, groups))
    if len(odd) >= FEWEST_ROWS:
        ready["svdd, learning from the labels"] = Scored(
            *cross_fitted(plain, summary, values, groups, anomalous, seed)
        )
    scores = {name: each.scores[judged] for name, each in ready.items()}
    weights = _feature_weights(plain, *some, labels) if len(odd) >= FEWEST_TO_WEIGH else None
    others = rivals(Settings(seed=seed), weights)

    def tried(settings: Settings) -> Floats | None:
        with suppress(UserError):  # these rows do not suit this model
            return train(summary, old.columns, settings, calibrate=groups is not None).score(*some)
        return None

    for done, (name, found) in enumerate(zip(others, ordered_map(tried, others.values()), strict=True), 1):
        progress(done, len(others))
        scores |= {} if found is None else {name: found}

    def entry(name: str) -> Entry:
        curve = Curve.of(scores[name], labels)
        gain = _gain(_placements(scores[name], labels), _placements(next(iter(scores.values())), labels))
        return Entry(name, curve.roc_auc or 0, curve.average_precision or 0, gain)

    entries = list(map(entry, scores))
    best = max(entries, key=lambda entry: entry.gain)
    winner = ready.get(best.name) or scored(others[best.name])
    if winner is not incumbent and old.series:  # `watch` goes on with its chart
        winner = replace(winner, model=replace(winner.model, series=replace(old.series, scored_by=ALONE)))
    return winner, sorted(entries, key=lambda entry: (entry is not best, -entry.roc_auc))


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
