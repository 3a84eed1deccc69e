import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, Result, every_model, write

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
        assert json.loads(arrays["metadata"].item())["format_version"] == 2
        assert os.getcwd() not in arrays["metadata"].item()
        assert {arrays[name].dtype.kind for name in arrays} == {"U", "f"}


@pytest.mark.parametrize("size", [0, 10, 2000, -1])
def test_truncated(anomaly, size):
    write("bad.npz", Path("m.npz").read_bytes()[:size])
    assert "not a model file" in refusal(anomaly)


def test_foreign_newer_and_oversized(anomaly, monkeypatch):
    np.savez("bad.npz", x=np.zeros(3))
    assert "not a valid model" in refusal(anomaly)
    rewrite({"format_version": 3})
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


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/models/*.npz")), ids=lambda path: path.stem)
def test_a_stored_model_of_each_format_scores_as_it_did(anomaly, path):
    scored = path.with_suffix(".csv")
    then, now = Result(scored.read_text(), ""), anomaly("score", path, scored)
    np.testing.assert_allclose(now.scores, then.scores, rtol=1e-8)
    assert now.flags.tolist() == then.flags.tolist()
