import numpy as np
import pytest
from support import correlated, every_model, write_csv


def flagged(anomaly, rows, options="", **more):
    return np.flatnonzero(anomaly(f"scan {write_csv('x.csv', rows, **more)} {options}").flags).tolist()


@every_model
@pytest.mark.parametrize("width", [1, 3, 10])
def test_a_spike_in_one_column(anomaly, random, kind, width):
    rows = random.normal(size=(500, width))
    rows[123, 0] = 8
    assert flagged(anomaly, rows, f"--model {kind}") == [123]


@every_model
def test_rows_cannot_hide_behind_each_other(anomaly, random, kind):
    rows = correlated(random, 300, 4, 0.5)
    rows[:20] = [9, -9, 9, 0]
    assert flagged(anomaly, rows, f"--model {kind}") == list(range(20))


@pytest.mark.parametrize("shape", [np.positive, np.exp])
@pytest.mark.parametrize("width", [1, 5])
def test_clean_tables_are_left_alone(anomaly, random, shape, width):
    assert len(flagged(anomaly, shape(random.normal(size=(4000, width))))) <= (1)


def test_a_metric_that_is_mostly_zeros(anomaly, random):
    rows = np.column_stack(
        [random.normal(size=1000), (random.random(1000) < 0.08) * random.integers(1, 4, 1000)]
    )
    rows[500, 1] = 80
    assert flagged(anomaly, rows) == [500]


@every_model
def test_gaps_infinities_and_constants(anomaly, random, kind):
    rows = np.column_stack([correlated(random, 400, 3), np.ones(400)])
    rows[random.random(rows.shape) < 0.05] = np.nan
    rows[7, 1], rows[9, 0] = np.inf, 1e30
    found = flagged(anomaly, rows, f"--model {kind}")
    assert {7, 9} <= set(found) and len(found) <= 2 + 4  # at most 1% of the others


@every_model
def test_by_host(anomaly, random, kind):
    hosts = np.arange(600) % 2
    rows = random.normal(size=(600, 2)) + 30 * hosts[:, None]
    rows[10] = 30
    assert flagged(anomaly, rows, f"--by host --model {kind}", host=hosts) == [10]


def test_a_rate_flags_a_share_and_a_clean_table_can_be_silent(anomaly, random):
    rows = random.uniform(size=(1000, 2))
    assert len(flagged(anomaly, rows, "--false-alarm-rate 0.05")) == pytest.approx(50, abs=10)
    result = anomaly("scan x.csv --only-anomalies --exit-code")
    assert (result.out, result.err) == ("", "")


@pytest.mark.parametrize("share", [0.04, 0.07])
@pytest.mark.parametrize("width", [1, 3])
def test_a_quicker_mode_of_skewed_durations_is_normal(anomaly, random, share, width):
    rows = random.normal(size=(1500, width))
    rows[:, 0] = 400 + random.lognormal(4.5, 1.3, 1500)
    rows[: int(share * 1500), 0] = random.normal(250, 15, int(share * 1500))
    rows[-1, 0] = 1e8
    found = flagged(anomaly, rows)
    assert 1499 in found and len(found) <= 4
