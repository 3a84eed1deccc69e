import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, Result, every_model, write

from anomaly_cli.storage import model_file

pytestmark = pytest.mark.usefixtures("model")


def rewrite(metadata=None, **arrays):
    with np.load("m.npz") as old:
        text = json.dumps(json.loads(old["metadata"].item()) | (metadata or {}))
        np.savez("bad.npz", **dict(old) | {"metadata": text} | arrays)


def refusal(anomaly):
    error = anomaly("score bad.npz train.csv", code=2).err
    assert len(error.splitlines()) == 1 and "bad.npz" in error
    return error


def test_it_is_plain_arrays_at_exactly_the_path_given(anomaly):
    anomaly("fit -o model", Path("train.csv").resolve())
    with np.load("model", allow_pickle=False) as arrays:
        assert json.loads(arrays["metadata"].item())["format_version"] == 3
        assert os.getcwd() not in arrays["metadata"].item()
        assert {arrays[name].dtype.kind for name in arrays} == {"U", "f"}


@pytest.mark.parametrize("size", [0, 10, 2000, -1])
def test_truncated(anomaly, size):
    write("bad.npz", Path("m.npz").read_bytes()[:size])
    assert "not a model file" in refusal(anomaly)


def test_foreign_newer_and_oversized(anomaly, monkeypatch):
    np.savez("bad.npz", x=np.zeros(3))
    assert "not a valid model" in refusal(anomaly)
    rewrite({"format_version": 4})
    assert "newer" in refusal(anomaly)
    monkeypatch.setattr("anomaly_cli.storage.archive.MAX_UNPACKED_BYTES", 100)
    assert "limit" in refusal(anomaly)


def test_a_pickle_runs_no_code(anomaly):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    rewrite(mean=np.array([Trap()]))
    refusal(anomaly)
    assert not Path("sprung").exists()


@every_model
def test_every_array_is_checked(anomaly, kind):
    anomaly(f"fit train.csv -o m.npz --model {kind}")
    with np.load("m.npz") as arrays:
        for name in set(arrays) - {"metadata"}:
            for wrong in (arrays[name] * np.nan, np.ones((3, 3, 3))):
                rewrite(**{name: wrong})
                assert "not a valid model" in refusal(anomaly)


@pytest.mark.parametrize(
    "change",
    [
        {"columns": ["a"]},
        {"columns": "ab"},
        {"threshold": "1"},
        {"threshold": np.nan},
        {"model": "forest"},
        {"by": "a"},
        {"rows": -1},
    ],
)
def test_metadata_is_checked(anomaly, change):
    rewrite(change)
    assert "not a valid model" in refusal(anomaly)


def test_a_covariance_must_be_one(anomaly):
    rewrite(covariance=np.array([[1.0, 2], [2, 1]]))
    assert "covariance" in refusal(anomaly)


RELEASED = sorted(ROOT.glob("tests/models/*.npz"))
RELEASED_SERIES = [path for path in RELEASED if "series" in path.stem]
RELEASED_TABLES = [path for path in RELEASED if path not in RELEASED_SERIES]


@pytest.mark.parametrize("path", RELEASED_TABLES, ids=lambda path: path.stem)
def test_a_stored_model_of_each_format_scores_as_it_did(anomaly, path):
    scored = path.with_suffix(".csv")
    then, now = Result(scored.read_text(), ""), anomaly("score", path, scored)
    np.testing.assert_allclose(now.scores, then.scores, rtol=1e-8)
    assert now.flags.tolist() == then.flags.tolist()


@pytest.mark.parametrize("path", RELEASED_SERIES, ids=lambda path: path.stem)
def test_a_stored_series_still_tells_its_faults_from_its_normal_rows(anomaly, path):
    now = anomaly("score", path, path.with_suffix(".csv"))
    faults = np.array([row["label"] == "1" for row in now.rows()])
    assert now.flags[faults].all() and now.scores[faults].min() > now.scores[~faults].max()
    assert now.flags[~faults].sum() <= 3


def test_a_stored_series_keeps_what_it_learnt_and_what_was_tuned(anomaly):
    learnt = anomaly("inspect --json", ROOT / "tests/models/format-2-series.npz").json
    assert (learnt["seasons"], learnt["counters"], learnt["trends"]) == ([86400, 604800], ["sent"], ["disk"])
    tuned = anomaly("inspect --json", ROOT / "tests/models/format-2-series-tuned.npz").json
    assert (tuned["threshold"], tuned["threshold_origin"]) == (pytest.approx(4.5125), "tuned")
    assert tuned["group_sensitivities"] == {"web-1": pytest.approx(2**0.5)}


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_stored_model_is_the_same_once_saved_in_todays_format(anomaly, path):
    model_file.save(model_file.load(str(path)), "again.npz")
    rows = path.with_suffix(".csv")
    assert anomaly("score again.npz --explain", rows).out == anomaly("score --explain", path, rows).out
    assert anomaly("inspect again.npz --json").json == anomaly("inspect --json", path).json
