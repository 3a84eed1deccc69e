"""Rows that come late, twice, out of order or with a wrong time, and files that grow."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fleets import (
    HOSTS,
    at,
    brief,
    during,
    eventful,
    fleet,
    in_runs,
    paged,
    shifted,
    silences,
    text,
    watching,
)
from support import shell, write

from anomaly_cli.core.alerts.monitor import Monitor

watch = pytest.fixture(watching)


def test_exports_in_any_order_tell_what_the_log_does(anomaly, watch):
    table = eventful()
    log = watch(table).out
    assert watch(table[::-1]).out == log
    assert sorted(watch(table.sort_values(["host", "at"])).out.split()) == sorted(log.split())
    by_host = [write(f"{host}.csv", text(table[table.host == host])) for host in HOSTS]
    rotated = write("a.csv", text(table.loc[1100:])), write("a.csv.1", text(table.loc[:1099]))
    for files in (by_host, rotated):
        assert anomaly("watch m.npz --format jsonl", *files).out == log


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("way", ["growing", "fresh", "overlapping", "rotated"])
def test_any_way_of_cutting_the_input_gives_the_lines_of_one_run(watch, way, seed):
    random = np.random.default_rng(seed)
    table = pd.concat([eventful(), fleet(1020, 1380, ["new"])]).sort_index(kind="stable")
    header, *lines = text(table).splitlines(keepends=True)
    for row in random.integers(10, len(lines) - 10, 5):
        lines.insert(row + 8, lines.pop(row))  # a late row
        lines.insert(
            row, lines[row - 1].replace(".", "1.", 1)[: -random.integers(1, 3)] + "\n"
        )  # a repeated time
    whole = watch(header + "".join(lines)).out
    assert whole.count("\n") >= 8
    cuts, told, start = [0, *np.sort(random.integers(0, len(lines), 12)), len(lines)], "", 0
    for before, cut in pairwise(cuts):
        if way == "fresh" or (way == "rotated" and random.random() < 0.4):
            start = before
        elif way == "overlapping":
            start = random.integers(before + 1)
        unfinished = "".join(lines[cut : cut + 1])[: random.integers(25)]
        top = "" if way == "rotated" and start % 2 else header
        told += watch(top + "".join(lines[start:cut]) + unfinished, "--state s").out
    assert told == whole


def test_other_formats_tell_the_same_once(anomaly, watch):
    whole, table = watch(eventful()).out, eventful()
    table.assign(at=pd.to_datetime(table["at"])).to_parquet("x.parquet", index=False)
    table.to_json("x.jsonl", orient="records", lines=True)
    table.to_csv("x.csv.gz", index=False)
    table.to_csv("wide.csv", index=False, encoding="utf-16")
    for name in ("x.parquet", "x.jsonl", "x.csv.gz", "wide.csv"):
        assert [anomaly(f"watch m.npz {name} --state {name}.s --format jsonl").out for _ in "12"] == [
            whole,
            "",
        ]
    assert shell("cat x.parquet | anomaly watch m.npz --state s --format jsonl").stdout == whole


def test_a_grown_file_is_read_from_where_it_had_ended(watch):
    old, new = text(fleet(1000, 1400)), text(fleet(1400, 1410), header=False)
    watch(old, "--state s")
    spoilt = old[:20_000] + "\0" * 100 + old[20_100:] + new
    assert watch(spoilt, "--state s").err == ""
    assert "line 1232" in watch(spoilt + f"{at(1410)},db,high,1\n", "--state s", code=2).err
    assert watch(spoilt + f"{at(1410)},db,high,1\n", "--state s").err == ""


def test_a_row_with_no_time_or_a_wild_one_is_judged_and_stops_nothing(watch):
    table = eventful()
    table.iloc[31, 0], table.iloc[151, 0] = "2206-03-02T00:00:00", ""
    result = watch(table)
    assert brief(result.jsonl) == brief(watch(eventful()).jsonl) and result.err == ""


def test_a_backfill_is_judged_however_late(watch):
    table = fleet(1000, 4000)
    table.loc[during(table, "db", 1120, 1123), "cpu"] += 400
    late = during(table, "db", 1100, 1150)
    assert silences(watch(table[~late], "--state s").jsonl) == [("db", 1099)]
    assert paged(watch(table[late], "--state s").jsonl, "db", 1120, 1123)
    again = watch(table, "--state s")
    assert (again.out, again.err) == ("", "")


def test_days_that_are_joined_in_the_wrong_order(watch):
    table = eventful()
    days = [table.loc[first : first + 99] for first in (1100, 1200, 1300, 1000)]
    assert watch(pd.concat(days)).out == watch(table).out


def test_a_file_that_is_sorted_by_a_column_of_few_values(anomaly, watch, random):
    table = eventful().assign(status=lambda rows: random.choice(["ok", "warn"], len(rows), p=[0.95, 0.05]))
    told, scores = watch(table).jsonl, anomaly("score m.npz x.csv").scores
    order = np.argsort(table.status.to_numpy(), kind="stable")
    assert sorted(map(str, watch(table.iloc[order]).jsonl)) == sorted(map(str, told))
    assert anomaly("score m.npz x.csv").scores.tolist() == scores[order].tolist()


def test_blank_rows_are_judged_once_they_are_filled_in(watch):
    table = fleet(1000, 1200)
    table.loc[during(table, "db", 1050, 1052), "cpu"] += 400
    blank = table.copy()
    blank.loc[during(table, "db", 1049, 1053), ["cpu", "mem"]] = np.nan
    assert watch(blank, "--state s").out == ""
    assert paged(watch(table, "--state s").jsonl, "db", 1050, 1052)


@pytest.mark.parametrize("whose", [["db"], HOSTS])
def test_a_clock_that_is_set_back_hides_nothing(watch, whose):
    table = fleet(1000, 1500)
    table.loc[during(table, "db", 1250, 1252), "mem"] += 400
    table = table[~during(table, "web-1", 1300, 1320)]
    events = watch(shifted(table, table.host.isin(whose) & (table.index >= 1200), days=-1)).jsonl
    assert any(event["reason"][0]["value"] == pytest.approx(430, abs=2) for event in events)
    assert [host for host, _ in silences(events)] == ["web-1"]


def test_rows_that_cannot_be_told_from_repeats_are_counted(watch):
    watch(fleet(1000, 3000), "--state s")
    result = watch(fleet(1100, 1110), "--state s -q")
    assert result.out == "" and "30 old rows" in result.err


@pytest.mark.parametrize("ticks", [1, 20])
@pytest.mark.parametrize("whose", [["db"], HOSTS])
def test_rows_from_the_future_blind_nothing_even_after_a_refit(anomaly, watch, whose, ticks):
    table = fleet(0, 1500)
    table.loc[during(table, "db", 1250, 1252), "cpu"] += 400
    table = table[~during(table, "web-1", 1300, 1320)]
    table = shifted(
        table, table.host.isin(whose) & (table.index >= 1100) & (table.index < 1100 + ticks), days=28
    )
    before = watch(table.loc[1000:1200], "--state s").jsonl
    anomaly("fit -o m.npz", write("train.csv", text(table.loc[:1200])))
    after = watch(table.loc[1000:], "--state s").jsonl
    assert paged(after, "db", 1250, 1252) and silences(after) == [("web-1", 1299)]
    assert len(silences(before)) <= (2 if ticks > 1 and whose == HOSTS else 0)


@pytest.mark.parametrize("overlap", [0, 30])
def test_the_last_row_of_an_export_with_no_line_end_is_judged(watch, overlap):
    table = fleet(1000, 1100)
    table.loc[during(table, "web-2", 1039, 1040), "cpu"] += 400
    exports = [text(table.loc[first - overlap : first + 19]).rstrip() for first in (1000, 1020)]
    assert paged(in_runs(watch, exports), "web-2", 1039, 1040)


def test_a_line_that_is_cut_in_its_last_number_waits(watch):
    whole = text(fleet(1000, 1100))
    ends = [whole.index("\n", 40 * row) - 4 for row in (50, 100, 150)]
    assert in_runs(watch, [*(whole[:end] for end in ends), whole]) == []


@pytest.mark.parametrize("cut", [0, 1, 2, 40])
def test_a_log_may_go_on_under_another_header(watch, cut):
    table = eventful()
    old, new = text(table.loc[:1040]), text(table.loc[1041:, ["host", "mem", "at", "cpu"]])
    told = watch(table).jsonl
    assert watch(old + new).jsonl == told
    assert in_runs(watch, [old, old + "".join(new.splitlines(keepends=True)[:cut]), old + new]) == told
    line = (old + new).count("\n") + 1
    assert f"line {line}," in watch(old + new + f"db,high,{at(1400)},1\n", "--state s", code=2).err


def test_a_torn_quoted_line_is_named_once_and_stops_nothing(watch):
    table = eventful()
    old, torn = text(table.loc[:1040]), f'{at(1040)},"we\n'
    watch(old, "--state s")
    result = watch(old + torn + text(table.loc[1041:1060], header=False), "--state s", code=2)
    assert "line 125" in result.err and paged(result.jsonl, "db", 1050, 1053)
    assert watch(old + torn + text(table.loc[1041:], header=False), "--state s").err == ""


def test_an_ordered_file_is_not_held_in_memory(anomaly, watch, monkeypatch):
    monkeypatch.setattr("anomaly_cli.core.ordering.BATCH_CELLS", (1000, 1000))
    monkeypatch.setattr("anomaly_cli.tables.growing.CHUNK_BYTES", 4000)
    sizes, update = [], Monitor.update
    monkeypatch.setattr(Monitor, "update", lambda self, rows: sizes.append(len(rows)) or update(self, rows))
    assert len(watch(eventful()).jsonl) == 8
    assert sum(sizes) == len(eventful()) and max(sizes) < 400
