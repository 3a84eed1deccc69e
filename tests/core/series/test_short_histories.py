"""However few rows the groups have, and however far apart, a command gives an answer or names the cause."""

import numpy as np
import pandas as pd
import pytest

from anomaly_cli import cli
from anomaly_cli.core.series import windows


def sparse_table(random):
    """Some groups, each with a handful of rows, at a steady step or at random."""
    step, most = random.choice([1, 60, 3600, 86_400, 40 * 86_400]), random.choice([2, 3, 5, 12, 40])
    sizes = random.integers(1, most + 1, random.choice([1, 2, 30]))
    gaps = [np.ones(size) if random.random() < 0.5 else random.exponential(size=size) for size in sizes]
    seconds = np.concatenate([step * each.cumsum() for each in gaps]).round()
    table = pd.DataFrame(
        {
            "time": pd.Timestamp("2026-01-05") + pd.to_timedelta(seconds, "s"),
            "customer": [f"c{group}" for group in np.repeat(np.arange(len(sizes)), sizes)],
            "amount": random.lognormal(3, 1, len(seconds)).round(2),
            "items": np.where(random.random(len(seconds)) < 0.3, np.nan, random.poisson(3, len(seconds))),
        }
    )
    return table.sort_values("time"), step


@pytest.mark.parametrize("seed", range(16))
def test_no_sparse_history_is_a_bug(capfd, seed):
    random = np.random.default_rng(seed)
    table, step = sparse_table(random)
    table.to_csv("rows.csv", index=False)
    options = random.choice(["", "--time time", f"--every {min(2 * step, 86_400)}s"])
    lines = [f"scan rows.csv --by customer {options}", f"fit rows.csv -o m.npz --by customer {options}"]
    if [cli.run(line.split()) for line in lines][-1] == 0:
        for line in ("score m.npz rows.csv --explain --expected", "watch m.npz rows.csv --state s"):
            assert cli.run(line.split()) == 0
    assert "this is a bug" not in capfd.readouterr().err


def test_customers_with_two_orders_days_apart(anomaly, random):
    days = np.tile([0, 3], 40) + random.random(80)
    table = pd.DataFrame({"time": pd.Timestamp("2026-01-05") + pd.to_timedelta(days, "D").round("s")})
    table = table.assign(customer=[f"c{at // 2}" for at in range(80)], amount=random.lognormal(size=80))
    table.to_csv("rows.csv", index=False)
    assert anomaly("fit rows.csv -o m.npz --by customer --json").json["rows"] == 80


def test_the_quantiles_of_no_values_are_unknown():
    low, high = windows.quantiles(np.zeros((2, 3, 0)), 0.1, 0.9)
    assert low.shape == high.shape == (2, 3) and np.isnan([low, high]).all()
