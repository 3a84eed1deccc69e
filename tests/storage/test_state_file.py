import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from fleets import at, fleet, text, unsettled
from support import ROOT, write

from anomaly_cli import cli

TRIALS = int(os.environ.get("ANOMALY_TRIALS", 60))


@pytest.fixture
def state(anomaly):
    """The arrays of a state with an incident, a silence and a new host. x.csv has grown since."""
    anomaly("fit -o m.npz", write("train.csv", text(fleet(0, 1000))))
    anomaly("watch m.npz --state s", write("x.csv", text(unsettled(1305))))
    write("x.csv", text(unsettled(1360)))
    with np.load("s", allow_pickle=False) as archive:
        return dict(archive)


def rewrite(arrays, **metadata):
    with open("s", "wb") as file:
        np.savez(file, **arrays | {"metadata": json.dumps(json.loads(arrays["metadata"].item()) | metadata)})


def test_a_damaged_state_is_an_error_and_is_left_as_it_is(anomaly, state, random):
    good = Path("s").read_bytes()
    told = anomaly("watch m.npz x.csv --state s").out
    for cut in (0, 1, 100, len(good) // 2, len(good) - 1):
        result = anomaly("watch m.npz x.csv --state", write("s", good[:cut]), code=2)
        assert result.out == "" and "state file" in result.err and Path("s").read_bytes() == good[:cut]
    for byte in random.integers(len(good), size=40).tolist():  # some bytes of a zip mean nothing
        write("s", good[:byte] + bytes([good[byte] ^ 0x10]) + good[byte + 1 :])
        code = cli.run(["watch", "m.npz", "x.csv", "--state", "s", "-q"])
        assert anomaly("--version").out.startswith({0: told, 2: "anomaly"}[code])


def test_a_state_of_format_1_goes_on(anomaly):
    """A model and a state that tests/states/make.py wrote. Once released, they are never rewritten."""
    for name in ("format-1.npz", "format-1.state"):
        shutil.copy(ROOT / "tests/states" / name, name)
    result = anomaly(
        "watch format-1.npz --state format-1.state --format jsonl", write("x.csv", text(unsettled(1500)))
    )
    closed = {(event["host"], event["start"]) for event in result.jsonl if event["outcome"] == "recovered"}
    assert closed >= {("db", at(1279)), ("web-2", at(1300))}
    assert result.err == "" and all(event["time"] > at(1305) for event in result.jsonl)


def test_the_days_after_an_upgrade_open_nothing(anomaly):
    model = ROOT / "tests/states/format-1.npz"
    assert anomaly("watch", model, write("x.csv", text(fleet(1000, 2000)))).out == ""


def test_a_newer_state_says_so(anomaly, state):
    rewrite(state, format_version=3)
    assert "newer state format" in anomaly("watch m.npz x.csv --state s", code=2).err


def test_an_entry_that_is_missing_or_of_another_shape_is_refused(anomaly, state):
    for name in set(state) - {"metadata"}:
        for changed in ({}, {name: np.zeros((7, 11, 13))}):
            rewrite({key: state[key] for key in state if key != name} | changed)
            assert "not a valid state file" in anomaly("watch m.npz x.csv --state s", code=2).err, name


def test_no_value_in_a_state_is_taken_for_a_bug(anomaly, state, random):
    keys = list(json.loads(state["metadata"].item()))
    numeric = [name for name in state if state[name].dtype.kind == "f" and state[name].size]
    for _ in range(TRIALS):
        if random.random() < 0.4:
            odd = [None, -1, 1e300, "x", [], ["db", "db"], [1, 2, 3, 4], {}, True]
            rewrite(state, **{random.choice(keys): odd[random.integers(len(odd))]})
        else:
            array = state[name := random.choice(numeric)].copy()
            array.flat[random.integers(array.size)] = random.choice([np.nan, np.inf, -1, 0, 1e30, -1e30, 2.5])
            rewrite(state | {name: array})
        assert cli.run(["watch", "m.npz", "x.csv", "--state", "s", "--format", "jsonl"]) in (0, 2)
        anomaly("--version")  # which fails on a traceback from that run
