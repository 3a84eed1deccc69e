"""A series gets the same scores however its rows are read."""

import select
import subprocess

import numpy as np
import pandas as pd
import pytest
from fleets import HOSTS, at, eventful, fleet, text
from support import shell, write

from anomaly_cli.tables import source


@pytest.fixture
def whole(anomaly):
    """The scores of x.csv."""
    assert anomaly("fit -o m.npz --json", write("train.csv", text(fleet(0, 1000)))).json["by_time"]
    return anomaly("score m.npz", write("x.csv", text(eventful()))).scores


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 3000)


def test_blocks_pipes_and_reasons_change_no_score(anomaly, whole, request):
    assert shell("cat x.csv | anomaly score m.npz").stdout == anomaly("score m.npz x.csv").out
    request.getfixturevalue("small_blocks")
    np.testing.assert_array_equal(anomaly("score m.npz x.csv --explain").scores, whole)


def test_a_newest_first_file_gets_the_same_scores_and_reasons_in_its_own_order(anomaly, whole, small_blocks):
    backwards = anomaly("score m.npz --explain", write("y.csv", text(eventful()[::-1]))).rows()
    assert backwards[::-1] == anomaly("score m.npz x.csv --explain").rows()


@pytest.mark.parametrize("key", ["chance", "cpu", "whole cpu"])
def test_a_file_in_no_order_of_time_gets_the_same_scores_and_reasons(anomaly, whole, random, key, request):
    table = eventful()
    keys = {"chance": random.random(len(table)), "cpu": table.cpu, "whole cpu": table.cpu.round()}
    order = np.argsort(np.asarray(keys[key]), kind="stable")
    rows = anomaly("score m.npz x.csv --explain").rows()
    mixed = anomaly("score m.npz --explain", write("y.csv", text(table.iloc[order])))
    assert mixed.rows() == [rows[at] for at in order]
    assert shell("anomaly score m.npz --explain < y.csv").stdout == mixed.out
    request.getfixturevalue("small_blocks")
    np.testing.assert_array_equal(anomaly("score m.npz y.csv x.csv").scores, [*whole[order], *whole])


def test_runs_over_the_same_times_are_followed_one_after_the_other(anomaly, whole):
    twice = write("y.csv", text(pd.concat([eventful(), eventful()])))
    np.testing.assert_array_equal(anomaly("score m.npz", twice).scores[: len(whole)], whole)


def test_an_untidy_live_log_is_answered_before_it_ends(whole, random):
    table = fleet(1000, 1300)
    table = table.iloc[np.argsort(np.arange(len(table)) + random.normal(0, 15, len(table)))]
    command = ["anomaly", "score", "m.npz", "--format", "scores"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(text(table), end="", file=process.stdin, flush=True)
        assert select.select([process.stdout], [], [], 30)[0]
        assert len(process.communicate()[0].split()) == len(table)


def test_a_file_sorted_by_host_gets_the_same_scores(anomaly, whole, small_blocks):
    order = np.argsort(eventful().host.to_numpy(), kind="stable")
    np.testing.assert_array_equal(
        anomaly("score m.npz", write("y.csv", text(eventful().iloc[order]))).scores, whole[order]
    )


def test_a_series_goes_on_from_file_to_file_unless_time_goes_back(anomaly, whole):
    parts = write("a.csv", text(eventful().loc[:1310])), write("b.csv", text(eventful().loc[1311:]))
    np.testing.assert_array_equal(anomaly("score m.npz", *parts).scores, whole)
    np.testing.assert_array_equal(anomaly("score m.npz x.csv x.csv").scores, np.tile(whole, 2))


def test_many_files_in_any_order_give_the_scores_of_one(anomaly, whole):
    train = fleet(0, 1000)
    anomaly("fit -o n.npz", *(write(f"{host}.csv", text(train[train.host == host][::-1])) for host in HOSTS))
    np.testing.assert_array_equal(anomaly("score n.npz x.csv").scores, whole)


def test_a_live_pipe_is_answered_row_by_row_even_if_its_second_row_is_late(whole):
    command = ["anomaly", "score", "m.npz", "--format", "scores"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(f"at,host,cpu,mem\n{at(1001)},db,44,30\n{at(1000)},db,44,30", file=process.stdin, flush=True)
        assert max(float(process.stdout.readline()) for _ in range(2)) < 3
        print(f"{at(1002)},db,44,300", file=process.stdin, flush=True)
        assert float(process.stdout.readline()) > 3
        process.stdin.close()


def test_rows_with_no_time_are_judged_on_their_values(anomaly, whole):
    for rows, note in (
        ("host,cpu,mem\ndb,50,30\ndb,500,30\n", "'at'"),
        ("at,host,cpu,mem\n?,db,50,30\n,db,500,30\n", "2 rows"),
    ):
        result = anomaly("score m.npz", write("y.csv", rows))
        assert result.flags.tolist() == [False, True] and note in result.err


def test_times_may_be_written_otherwise_than_in_training(anomaly, whole):
    for form in ("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"):
        table = eventful().assign(at=pd.to_datetime(eventful()["at"]).dt.strftime(form))
        np.testing.assert_array_equal(anomaly("score m.npz", write("y.csv", text(table))).scores, whole)


def test_evaluate_sees_the_scores_that_score_writes(anomaly, whole):
    labelled = write("y.csv", text(eventful().assign(label=(whole > 2) * 1)[::-1]))
    assert anomaly("evaluate m.npz --label label --json", labelled).json["f1"] == 1
