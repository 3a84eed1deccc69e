"""The numerical parts against outside answers, and the forecaster's independence of how its input is cut."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from scipy.spatial.distance import cdist
from worlds import fitted, world

from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.series import history, windows
from anomaly_cli.core.series.detector import autoregression, levels, novelty
from anomaly_cli.core.series.detector.profile import Pace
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
def test_the_level_is_a_running_median_of_medians(seed):
    values, pace = np.random.default_rng(seed).normal(size=(1, 1, 640)).astype(np.float32), Pace(96)
    remembered = np.full((1, 1, pace.level_stretches), np.nan, np.float32)
    level = levels.level(levels.stretch_medians(values, remembered, np.array([20]), pace), pace)
    medians = pd.Series(np.median(values.reshape(-1, pace.stretch), axis=1))
    expected = medians.rolling(pace.level_stretches, min_periods=1).median().shift(fill_value=0)
    assert level[0, 0] == pytest.approx(expected.repeat(pace.stretch).to_numpy(), abs=1e-6)


@seeds
def test_novelty_is_the_distance_to_the_nearest_shape(seed):
    random = np.random.default_rng(seed)
    series, known = (random.normal(size=shape).astype(np.float32) for shape in [(1, 1, 99), (1, 1, 4, 10)])
    distances = cdist(sliding_window_view(series[0, 0], 4), known[0, 0].T).min(axis=1)
    assert novelty.among_fixed(series, known)[0, 0] == pytest.approx(distances / 2, abs=1e-4)


def test_the_autoregression_finds_its_slopes(random):
    values = signal.lfilter([1], [1, -0.5, -0.3], random.normal(size=(1, 1, 2100))).astype(np.float32)
    slopes = autoregression.fit(values, np.ones((1, 1, 2048), bool), np.zeros((1, 1), int))
    assert slopes[0, 0, :4] == pytest.approx([0.5, 0.3, 0, 0], abs=0.08)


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
    assert found[0]["b"][-50:] == instants[codes == 1][-50:].tolist()
    assert 60 < len(found[0]["b"]) <= 100 + 70  # and a row for each day


@seeds
def test_any_cuts_give_the_same_scores_and_events(anomaly, seed):
    random = np.random.default_rng(seed)
    table = world(seed, days=19, step="10min", hosts=("a", "b", "c", "new"))
    table["rps"] = table.groupby("host").rps.cumsum()
    slipped = table.groupby("host").cumcount() + 5 * (table.index > 55)
    table["ms"] += 40 * (slipped % np.where(table.host == "a", 13, 23) == 0) * (seed % 2)  # a job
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
        forecaster, incidents = Forecaster(model.series, model.columns), Incidents(model.series)
        scores, events = [], []
        for at in np.split(np.arange(len(rows)), cuts):
            forecasts = forecaster.update(values[at], groups[at], Times(instants[at], instants[at]))
            scores += forecasts.scores.tolist()
            events += [vars(event) | {"row": at[event.row]} for event in incidents.follow(forecasts)]
            forecaster = Forecaster(model.series, model.columns, forecaster.memory())
            incidents = Incidents(model.series, incidents.memory())
        return scores, events

    whole = run([])
    assert len(whole[1]) > 2 and run(np.sort([*random.integers(0, len(rows), 40), *range(900, 930)])) == whole
    plain = Forecaster(model.series, model.columns, detail=False)
    assert plain.update(values, groups, Times(instants, instants)).scores.tolist() == whole[0]
