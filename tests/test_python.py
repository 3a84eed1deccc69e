"""The Python interface gives what the commands give, and leaves the process as it was."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from logs import requests
from support import ROOT, shell
from threadpoolctl import threadpool_info

import anomaly_cli

TRAIN, TEST = (ROOT / "sample_data" / name for name in ("train.csv", "test.csv"))


@pytest.mark.parametrize("keywords", [{}, {"no_time": True, "by": "host"}, {"model": "gaussian"}])
def test_scores_are_those_of_the_command(anomaly, keywords):
    frame = pd.read_csv(TEST).rename(lambda at: f"row {at}")
    model = anomaly_cli.fit(pd.read_csv(TRAIN), **keywords)
    scored = model.score(frame, explain=True)
    assert scored.index.equals(frame.index)
    assert list(scored) == [*frame, "anomaly_score", "is_anomaly", "anomaly_reason"]
    flags = [f"--{name.replace('_', '-')}={value}".removesuffix("=True") for name, value in keywords.items()]
    anomaly("fit -o m.npz", TRAIN, *flags)
    by_command = anomaly("score m.npz", TEST)
    np.testing.assert_allclose(scored.anomaly_score, by_command.scores, rtol=1e-9)
    model.save("saved.npz")
    assert anomaly("score saved.npz", TEST).flags.tolist() == scored.is_anomaly.astype(bool).tolist()
    assert anomaly_cli.load("m.npz").score(TEST).anomaly_score.tolist() == by_command.scores.tolist()


def test_watch_gives_the_lines_of_the_command_and_an_index_is_a_time(anomaly):
    train, test = (pd.read_csv(path, index_col="timestamp", parse_dates=True) for path in (TRAIN, TEST))
    lines = anomaly_cli.fit(train).watch(test)
    anomaly("fit -o m.npz", TRAIN)
    by_command = pd.DataFrame(anomaly("watch m.npz --format jsonl", TEST).jsonl)
    assert len(lines) > 4 and list(lines) == list(by_command)
    assert lines[["event", "incident", "severity"]].equals(by_command[["event", "incident", "severity"]])


def test_scan_and_events(anomaly):
    top = anomaly_cli.scan(pd.read_csv(TEST), top=3)
    assert top.anomaly_score.tolist() == anomaly("scan --top 3", TEST).scores.tolist()
    log = requests(0, 0.5).reset_index(drop=True)
    buckets = anomaly_cli.scan(log, every="5m", measure=["count", "p95(bytes)"], expected=True)
    assert buckets["count"].tolist() == log.resample("5min", on="time").size().tolist()


def test_mistakes_are_user_errors():
    frame = pd.read_csv(TRAIN)
    for data, keywords in [
        (frame, {"by": "no"}),
        (frame, {"nu": 2}),
        (frame, {"x": 1}),
        ("no.csv", {}),
        (3, {}),
    ]:
        with pytest.raises(anomaly_cli.UserError):
            anomaly_cli.fit(data, **keywords)


def test_nothing_is_printed_or_left_changed(capfd):
    def process():
        threads = {each["filepath"]: each["num_threads"] for each in threadpool_info()}
        return dict(os.environ), signal.getsignal(signal.SIGINT), threads

    anomaly_cli.fit(TRAIN, nu=0.1)  # so that every library is loaded
    before = process()
    anomaly_cli.fit(TRAIN, nu=0.1).score(TEST)
    assert process() == before and capfd.readouterr() == ("", "")


def test_importing_it_loads_no_heavy_library():
    assert shell("python -c \"import anomaly_cli, sys; print('numpy' in sys.modules)\"").stdout == "False\n"
