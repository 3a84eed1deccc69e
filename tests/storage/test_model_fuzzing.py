"""A damaged model file works or is refused in one line: never a traceback, a warning or "a bug"."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import shell, write_csv

from anomaly_cli import cli

ROUNDS = int(os.environ.get("ANOMALY_FUZZ_ROUNDS", "25"))
VALUES = [None, True, 0, -1, 1e308, 10**400, "", "a", "\ud800", [], ["a", "a"], ["\ud800"], {}, {"kind": []}]
NUMBERS = [0, -1, 1e-320, 1e-200, 1e200, 1.7e308, -1.7e308, np.inf, np.nan]


@pytest.fixture
def rows(random):
    hosts = ["big"] * 120 + ["p", "q"] * 15
    values = np.column_stack([random.normal(size=(150, 2)), np.ones(150)])
    write_csv("train.csv", values, host=hosts, kind=list("xy") * 75)
    write_csv("test.csv", [[0, 0, 1], [9, np.nan, 2], [1, 30, 1]], host=["big", "p", "new"], kind="xyz")


def damaged(random, model):
    metadata, arrays = json.loads(model["metadata"].item()), dict(model)
    if random.random() < 0.3:
        name = random.choice(sorted(metadata))
        metadata[name] = VALUES[random.integers(len(VALUES))]
    else:
        array = arrays[name := random.choice(sorted(set(arrays) - {"metadata"}))]
        some = np.where(random.random(array.shape) < random.choice([0.3, 1]), random.choice(NUMBERS), array)
        others = [array * 1j, array.astype(str), array.ravel()[:-1], array[None], array > 0]
        arrays[name] = some if random.random() < 0.8 else others[random.integers(len(others))]
    np.savez("bad.npz", **arrays | {"metadata": json.dumps(metadata)})
    return name


@pytest.mark.usefixtures("rows")
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--by host --only-high a",
        "--model gaussian --log a",
        "--model multivariate --by host",
        "--nu 0.1 --kernel poly",
    ],
)
def test_any_one_part_damaged(anomaly, random, options):
    anomaly(f"fit train.csv -o m.npz --categorical kind {options}")
    model = dict(np.load("m.npz"))
    for _ in range(ROUNDS):
        name = damaged(random, model)
        for line in (
            "inspect bad.npz",
            "inspect bad.npz --json",
            "score bad.npz test.csv --explain --format jsonl",
        ):
            assert cli.run(line.split()) in (0, 2), name


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    "change", [{"scale": [1e200] * 2}, {"low": [1j] * 2}, {"na": ["\ud800"]}, {"levels": {"a": []}}]
)
def test_parts_that_cannot_be(anomaly, change):
    arrays = dict(np.load("m.npz"))
    metadata = json.loads(arrays["metadata"].item())
    (metadata if change.keys() <= metadata.keys() else arrays).update(change)
    np.savez("bad.npz", **arrays | {"metadata": json.dumps(metadata)})
    assert "not a valid model" in anomaly("inspect bad.npz --json", code=2).err


@pytest.mark.usefixtures("model")
def test_any_byte_damaged(anomaly, random):
    whole = Path("m.npz").read_bytes()
    for at in random.integers(len(whole), size=4 * ROUNDS):
        Path("bad.npz").write_bytes(whole[:at] + random.bytes(1) + whole[at + 1 :])
        assert cli.run(["inspect", "bad.npz", "--json"]) in (0, 2)


@pytest.mark.usefixtures("model")
def test_a_model_from_a_pipe(anomaly):
    expected = anomaly("score m.npz train.csv").out
    assert shell("anomaly score <(cat m.npz) train.csv").stdout == expected
    assert shell("cat m.npz | anomaly score /dev/stdin train.csv").stdout == expected
