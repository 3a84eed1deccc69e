import numpy as np
import pytest
from support import write, write_csv

from anomaly_cli.tables import source

ROWS = np.arange(60)
NOISE = np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("when", [f"2026-01-01 00:{row:02}" for row in ROWS], "dates"),
        ("host", ["web"] * 60, "text"),
        ("spare", [""] * 60, "empty"),
        ("n", ROWS + 5, "row counter"),
        ("", ROWS * 7 % 60, "row counter"),
        ("userId", ROWS * 7 % 13, "an id"),
        ("Time", ROWS // 2 * 1.5, "a time"),
        ("created_at", (1.7e12 + 1e6 * NOISE).round(), "a time"),
        ("Month", ROWS % 12 + 1, "date"),
        ("changepoint", (NOISE > 1) * 1.0, "a label"),
        ("Invoice No", (2e5 + 3e3 * NOISE).astype(int), "a code"),
        ("area", np.array([73301, 10001, 94105, 60614])[ROWS % 4], "codes"),
        ("area", [f"{row * 997:05}" for row in ROWS], "codes"),
        ("when", 46096 + ROWS / 24, "a time"),
        ("pressure", ["120/80"] * 60, "digits that are not numbers"),
        ("peer", [f"10.0.0.{row}" for row in ROWS], "text"),
        ("place", [f"{row}th" for row in ROWS], "not numbers"),
        ("memory", np.array([16384, 32768, 65536])[ROWS % 3], None),
        ("num_requests", (500 + 30 * NOISE).astype(int), None),
        ("response_time", np.sort(100 + NOISE)[::-1], None),
        ("wait_time", np.sort(np.exp(NOISE)), None),
        ("id", (90 + 3 * NOISE).astype(int), None),
        ("id", ROWS % 7 + 1, "an id"),
        ("bytes", (1.7e9 + 1e6 * NOISE).round(), None),
        ("logged_in", (NOISE > 0) * 1, None),
        ("response_time", 100 + NOISE, None),
        ("id", NOISE, None),
        ("y", NOISE, None),
    ],
)
def test_only_measurements_are_used(anomaly, name, cells, reason):
    write_csv("x.csv", NOISE[::-1, None], **{name: cells}, last=NOISE**2)
    result = anomaly("fit x.csv -o m.npz --model gaussian --json")
    assert (name in result.json["columns"]) == (reason is None)
    assert reason is None or reason in result.err


def test_columns_and_ignore_overrule(anomaly):
    write_csv("x.csv", np.column_stack([NOISE, NOISE**2]), id=ROWS, host=["web"] * 60)
    assert anomaly("fit x.csv -o m.npz --json --columns ID,a").json["columns"] == ["id", "a"]
    assert anomaly("fit x.csv -o m.npz --json --ignore a").json["columns"] == ["b"]
    assert "no column 'hots'. Nearest: 'host'" in anomaly("fit x.csv -o m.npz --ignore hots", code=2).err
    assert "'web' is not a number" in anomaly("fit x.csv -o m.npz --columns host", code=2).err
    assert "no numeric measurements" in anomaly("fit x.csv -o m.npz --ignore a,b", code=2).err


def test_a_column_that_starts_empty_or_whole_is_read_rightly_later(anomaly, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 4096)
    write("x.csv", "a;b;c\n" + "1;;\n3;;\n" * 3000 + "2,5;4,5;note\n1,5;5,5;note\n")
    found = anomaly("fit x.csv -o m.npz --model gaussian --json").json
    assert (found["columns"], found["mean"]) == (["a", "b"], [2, 5])


def test_each_file_has_its_own_order_and_dialect(anomaly):
    files = write("x.csv", "a,b\n1,\n2,\n"), write("y.csv", "B;A\n10,5;3\n11,5;6\n")
    assert anomaly("fit -o m.npz --model gaussian --json", *files).json["mean"] == [3, 11]


def test_too_many_columns_are_refused(anomaly, random):
    write_csv("x.csv", random.normal(size=(3, 2001)))
    assert "limit of 2,000" in anomaly("fit x.csv -o m.npz", code=2).err


def test_an_all_clear_names_the_digits_that_it_could_not_read(anomaly):
    write_csv("x.csv", NOISE[:, None], pressure=["120/80"] * 60, peer=["10.0.0.1"] * 60, host=["web-01"] * 60)
    (warning,) = anomaly("scan x.csv --only-anomalies --exit-code").err.splitlines()
    assert "'pressure' was not checked" in warning
    assert anomaly("scan x.csv --only-anomalies --ignore pressure").err == ""


def test_an_all_clear_names_a_column_that_has_gone_empty(anomaly):
    write_csv("x.csv", np.column_stack([NOISE, NOISE[::-1], np.where(ROWS % 2, NOISE**2, np.nan)]))
    anomaly("fit x.csv -o m.npz --model gaussian")
    result = anomaly("score m.npz --only-anomalies", write("y.csv", "a,b,c\n0,,\n0,,\n"))
    assert "no value for 'b', which" in result.err
    assert anomaly("score m.npz --only-anomalies", write("y.csv", "a,b,c\n0,,\n0,0,\n")).err == ""
