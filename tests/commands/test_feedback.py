"""`tune` with one class, with one host, with rows that are out of date, and beside a refit."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import every_model, scattered, write_csv

HOSTS = list("abcdef")


def fitted(anomaly, random, options=""):
    anomaly(f"fit {write_csv('train.csv', random.normal(size=(1500, 3)))} -o m.npz {options}")


def flags(anomaly, rows, **more):
    return anomaly(f"score m.npz {write_csv('test.csv', rows, **more)}").flags


def tune(anomaly, rows, labels, options="", code=0, **more):
    write_csv("valid.csv", rows, label=np.broadcast_to(labels, len(rows)), **more)
    return anomaly(f"tune m.npz valid.csv --label label --json {options}", code=code)


@every_model
def test_false_alerts_alone_are_silenced(anomaly, random, kind):
    fitted(anomaly, random, f"--model {kind}")
    rows = random.normal(size=(25_000, 3))
    alerts = rows[flags(anomaly, rows)]
    found = tune(anomaly, alerts, False).json
    assert (found["before"]["fp"], found["fp"]) == (len(alerts), 0)
    assert not flags(anomaly, alerts).any()
    assert flags(anomaly, scattered(random, 50, 3, 7, 9)).all()


@every_model
def test_real_ones_alone_are_caught(anomaly, random, kind):
    fitted(anomaly, random, f"--model {kind}")
    missed = scattered(random, 12, 3, 2.7, 3)
    found = tune(anomaly, missed, True).json
    assert found["before"]["tp"] < 4
    assert flags(anomaly, missed).all()
    assert flags(anomaly, random.normal(size=(2000, 3))).mean() < 0.12


def test_one_class_never_moves_the_threshold_the_wrong_way(anomaly, random):
    fitted(anomaly, random)
    for rows, label in (([[0, 0, 0]], False), ([[9, 9, 9]], True)):
        found = tune(anomaly, rows, label).json
        assert found["threshold"] == found["before"]["threshold"]


def test_an_anomaly_that_looks_normal_does_not_flag_everything(anomaly, random):
    fitted(anomaly, random)
    before = Path("m.npz").read_bytes()
    assert "fit --label" in tune(anomaly, [[0, 0, 0]], True, code=2).err
    assert Path("m.npz").read_bytes() == before
    assert tune(anomaly, [[0, 0, 0], [3, 0, 0]], True).json["tp"] == 1
    assert tune(anomaly, [[0, 0, 0], [3, 0, 0]], True, "--min-recall 1").json["tp"] == 2


@pytest.fixture
def fleet(anomaly, random):
    write_csv("train.csv", random.normal(size=(3000, 3)), host=np.repeat(HOSTS, 500))
    anomaly("fit train.csv --by host -o m.npz")


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize("anomalies", [0, 10])
def test_feedback_about_one_host_moves_that_host(anomaly, random, anomalies):
    others, hosts = scattered(random, 500, 3, 0, 6), np.repeat(HOSTS[1:], 100)
    before = flags(anomaly, others, host=hosts)
    rows = np.vstack([random.normal(0, 1.6, (300, 3)), scattered(random, anomalies, 3, 9, 12)])
    labels, noisy = np.arange(len(rows)) >= 300, ["a"] * len(rows)
    found = tune(anomaly, rows, labels, host=noisy).json
    assert (found["threshold"], list(found["group_thresholds"]), found["fp"]) == (2, ["a"], 0)
    assert (flags(anomaly, rows, host=noisy) == labels).all()
    assert (flags(anomaly, others, host=hosts) == before).all()

    again = tune(anomaly, scattered(random, 5, 3, 2.8, 3), True, host=["b"] * 5).json["group_thresholds"]
    assert again["b"] < 2 < again["a"] == found["group_thresholds"]["a"]
    assert "for a" in anomaly("inspect m.npz").out


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(("figure", "floor"), [("f1", 0.9), ("recall", 0.95), ("precision", 0.9)])
def test_a_noisy_host_does_not_raise_the_fleets_threshold(anomaly, random, figure, floor):
    goal = "" if figure == "f1" else f"--min-{figure} {floor}"
    hosts, labels = np.repeat(HOSTS, 600), np.arange(3600) % 100 == 0
    rows = np.where(labels[:, None], scattered(random, 3600, 3, 5, 6), random.normal(size=(3600, 3)))
    rows[hosts == "a"] *= 2.2
    found = tune(anomaly, rows, labels, goal, host=hosts).json
    assert list(found["group_thresholds"]) == ["a"]
    assert found[figure] >= floor
    assert found["f1"] > 0.9
    assert flags(anomaly, scattered(random, 200, 3, 5, 6), host=["c"] * 200).mean() > 0.85
    assert anomaly("evaluate m.npz valid.csv --label label --json").json["f1"] == found["f1"]


@pytest.mark.parametrize("options", ["", "--model gaussian", "--nu 0.05"])
@pytest.mark.parametrize("deploy", [3, 20])
def test_rows_from_before_a_deploy_are_refused(anomaly, random, options, deploy):
    fitted(anomaly, random, options)
    before = Path("m.npz").read_bytes()
    rows = np.vstack([random.normal(size=(400, 3)), scattered(random, 9, 3, 6, 8)]) + deploy
    assert "no longer resemble" in tune(anomaly, rows, np.arange(409) >= 400, code=2).err
    assert "no longer resemble" in tune(anomaly, rows[:400], False, code=2).err
    assert Path("m.npz").read_bytes() == before


def test_a_milder_shift_is_refused_but_a_reviewed_list_of_alerts_is_not(anomaly, random):
    fitted(anomaly, random)
    rows = np.vstack([random.normal(size=(9000, 3)), scattered(random, 9, 3, 6, 8)])
    labels = np.arange(9009) >= 9000
    assert "no longer resemble" in tune(anomaly, rows + 2.1, labels, code=2).err
    alerts = flags(anomaly, rows)
    assert tune(anomaly, rows[alerts], labels[alerts]).json["f1"] == 1
    assert tune(anomaly, rows[alerts], labels[alerts]).json["f1"] == 1


@pytest.mark.usefixtures("fleet")
def test_the_host_whose_rows_are_out_of_date_is_named(anomaly, random):
    hosts = np.repeat(HOSTS, 100)
    rows = random.normal(size=(600, 3)) + 8 * (hosts == "d")[:, None]
    assert "'d' no longer" in tune(anomaly, rows, np.arange(600) == 0, code=2, host=hosts).err.replace(
        '"', "'"
    )


@pytest.mark.usefixtures("model")
def test_a_model_that_was_refitted_meanwhile_is_left_alone(anomaly):
    line = ["anomaly", "tune", "m.npz", "-", "--label", "label"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as tuning:
        tuning.stdin.write(b"a,b,label\n" + b"10,20,0\n30,20,1\n" * 100_000)  # more than a pipe holds
        anomaly("fit train.csv -o m.npz --model gaussian")
        refitted = Path("m.npz").read_bytes()
        assert b"replaced in the meantime" in tuning.communicate()[1]
    assert tuning.returncode == 2
    assert Path("m.npz").read_bytes() == refitted
    assert not list(Path().glob(".anomaly-*"))
