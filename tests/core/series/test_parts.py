"""The numerical parts against outside answers, and the tracker's independence of how its input is cut."""

import numpy as np
import pandas as pd
import pytest
from worlds import fitted, world

from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.series import history, levels, records, reference, windows
from anomaly_cli.core.series.forecaster import Forecaster
from anomaly_cli.core.times import Times
from anomaly_cli.storage import model_file

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
def test_windows_match_pandas(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(3, 200))
    frame = pd.DataFrame(values.T)
    for width, means in windows.moving_means(values, 32).items():
        assert means == pytest.approx(frame.rolling(width).mean().dropna().to_numpy().T)
    values[:, 1:][random.random((3, 199)) < 0.3] = np.nan
    assert windows.quantile(values, 0.9) == pytest.approx(np.nanquantile(values, 0.9, axis=1))
    assert (windows.forward_filled(values) == pd.DataFrame(values.T).ffill().to_numpy().T).all()


@seeds
def test_the_short_level_is_a_running_median_of_block_means(seed):
    values = np.random.default_rng(seed).normal(size=(1, 1, 300)).astype(np.float32)
    means, sums = np.zeros((1, 1, levels.WINDOW + levels.KEPT), np.float32), np.zeros((1, 1, 2, 2))
    short, _ = levels.follow_levels(values, 0, 5, means, sums)
    expected = pd.Series(values.reshape(-1, 5).mean(axis=1)).rolling(levels.WINDOW).median().shift().repeat(5)
    assert short[0, 0, 100:] == pytest.approx(expected.to_numpy()[100:], abs=1e-6)


@seeds
def test_scores_are_the_logarithm_of_an_exponential_tail(seed):
    statistic = np.random.default_rng(seed).exponential(0.3, (1, 1000, 32))
    knots = reference.knots_of(reference.histogram(statistic, np.ones((1, 1000))))
    assert knots[0] == pytest.approx(np.quantile(statistic, reference.SHARES), rel=0.01)
    scores = reference.tail_scores(statistic.reshape(1, -1), knots)
    assert [(scores > score).mean() for score in (1, 2)] == pytest.approx(1 - reference.SHARES[1:], rel=0.05)


def test_repeats_go_on_from_call_to_call():
    last = np.array([[[np.nan, 0]]])
    found = [
        records.follow_repeats(np.array([[part]], float), last)[0, 0].tolist()
        for part in ([1, 1, 2], [2, 2, 3])
    ]
    assert found == [[0, 1, 0], [1, 2, 0]]


@seeds
def test_a_history_is_bounded_and_the_same_in_any_order(seed):
    random = np.random.default_rng(seed)
    instants, codes = np.arange(20_000) * 300.0, random.integers(0, 3, 20_000)
    found = []
    for order in (np.arange(20_000), random.permutation(20_000)):
        halves = history.History(1, 50), history.History(1, 50)
        for at, rows in enumerate(np.array_split(order, 30)):
            times = Times(instants[rows], instants[rows])
            halves[at % 2].add(instants[rows, None], Groups(codes[rows], list("abc")), times)
        halves[0].merge(halves[1])
        found.append({name: values[:, 0].tolist() for name, values, _ in halves[0].series()})
    assert found[0] == found[1]
    assert found[0]["b"][-50:] == instants[codes == 1][-50:].tolist() and 60 < len(found[0]["b"]) <= 100


@seeds
def test_any_cuts_give_the_same_verdicts_and_events(anomaly, seed):
    random = np.random.default_rng(seed)
    table = world(seed, days=19, step="10min", hosts=("a", "b", "c", "new"))
    table["rps"] = table.groupby("host").rps.cumsum()
    for start in random.uniform(0, 100, 8):
        stretch = (table.host == random.choice(["a", "b", "new"])) & (
            np.abs(table.index - start) < random.uniform(0, 9)
        )
        table.loc[stretch, random.choice(["cpu", "ms"])] *= random.choice([0, 1.3, np.nan])
    table = table[(table.host != "new") | (table.index > 3)]
    table = table[(table.host != "c") | (np.abs(table.index - 40) > 9) & (random.random(len(table)) > 0.02)]
    fitted(anomaly, table)
    model, rows = model_file.load("m.npz"), table[table.index >= 0]
    values, groups = rows[["cpu", "rps", "ms"]].to_numpy(), Groups(*pd.factorize(rows.host.to_numpy()))
    groups = Groups(groups.codes, list(groups.names))
    instants = (rows.time - pd.Timestamp(0)).dt.total_seconds().to_numpy() - 7200 * (
        random.random(len(rows)) < 0.005
    )

    def run(cuts):
        tracker, incidents, scores, events = Forecaster(model), Incidents(model.series), [], []
        for at in np.split(np.arange(len(rows)), cuts):
            verdicts = tracker.judge(values[at], groups[at], Times(instants[at], instants[at]))
            scores += verdicts.scores.tolist()
            events += [vars(event) | {"row": at[event.row]} for event in incidents.follow(verdicts)]
            tracker, incidents = (
                Forecaster(model, tracker.memory()),
                Incidents(model.series, incidents.memory()),
            )
        return scores, events

    whole = run([])
    assert len(whole[1]) > 2 and run(np.sort([*random.integers(0, len(rows), 40), *range(900, 930)])) == whole
    plain = Forecaster(model, detail=False).judge(values, groups, Times(instants, instants))
    assert plain.scores.tolist() == whole[0]
