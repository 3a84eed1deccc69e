"""Choosing among the models and their settings, with labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.metrics import Curve
from anomaly_cli.core.recipe import Recipe
from anomaly_cli.core.sample import Groups
from anomaly_cli.core.summary import Summary
from anomaly_cli.core.training import train

JUDGED_ROWS = 10_000  # of each class; more would not change the ranking
FEWEST_ANOMALIES = 3


@dataclass(frozen=True)
class Entry:
    name: str
    recipe: Recipe
    roc_auc: float
    average_precision: float
    gain: float  # in ROC-AUC over the default, less its standard error


def candidates(seed: int) -> dict[str, Recipe]:
    """The default comes first."""
    default = Recipe(seed=seed)
    found = {"svdd (default)": default}
    for model in ("gaussian", "multivariate"):
        found |= {
            model: replace(default, model=model),
            f"{model}, robust": replace(default, model=model, robust=True),
        }
    for sharpness in (0.5, 2, 8, 32):
        for words, changes in {
            "": {},
            ", whitened": {"thinnest": 1},
            ", untrimmed": {"suspects": 0},
            ", trimmed hard": {"suspects": 0.25},
        }.items():
            if (recipe := replace(default, sharpness=sharpness, **changes)) != default:
                found[f"svdd, γ = {sharpness}/n{words}"] = recipe
    return found


def search(
    summary: Summary,
    columns: Columns,
    values: Floats,
    groups: Groups | None,
    anomalous: Mask,
    seed: int,
    progress: Callable[[int, int], None],
) -> list[Entry]:
    """The leaderboard, winner first. A rival must beat the default by more than the luck of the labelled rows."""
    random = np.random.default_rng(seed)
    odd, normal = (random.permutation(np.flatnonzero(rows))[:JUDGED_ROWS] for rows in (anomalous, ~anomalous))
    judged = np.concatenate([odd, normal])
    entries: list[Entry] = []
    recipes = candidates(seed)
    for done, (name, recipe) in enumerate(recipes.items()):
        progress(done, len(recipes))
        try:
            model = train(summary, columns, recipe, calibrate=groups is not None)
        except UserError:
            if not entries:
                raise
            continue  # these rows do not suit this model
        scores = model.score(values[judged], groups and groups[judged])
        wins = _placements(scores[: len(odd)], scores[len(odd) :])
        if not entries:
            default_wins = wins
        curve = Curve.of(scores, anomalous[judged])
        entries.append(
            Entry(name, recipe, curve.roc_auc or 0, curve.average_precision or 0, _gain(wins, default_wins))
        )
    winner = max(entries, key=lambda entry: entry.gain)
    return sorted(entries, key=lambda entry: (entry is not winner, -entry.roc_auc))


def _placements(odd: Floats, normal: Floats) -> tuple[Floats, Floats]:
    """For each row, the share of the other class that it is ranked rightly against. Their means are the ROC-AUC."""

    def share_below(scores: Floats, others: Floats) -> Floats:
        others = np.sort(others)
        return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (
            2 * len(others)
        )

    return share_below(odd, normal), 1 - share_below(normal, odd)


def _gain(wins: tuple[Floats, Floats], default: tuple[Floats, Floats]) -> float:
    """The paired standard error is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    odd, normal = (ours - theirs for ours, theirs in zip(wins, default, strict=True))
    if min(len(odd), len(normal)) < FEWEST_ANOMALIES:
        return 0.0
    error = np.sqrt(odd.var(ddof=1) / len(odd) + normal.var(ddof=1) / len(normal))
    # A handful of anomalies says little even about its own scatter.
    return float(odd.mean() - error * (1 + 5 / len(odd)))
