"""The docs' examples run, and say what the program does. An `sh` block is one that runs to its end."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, shell, write

from anomaly_cli import cli
from anomaly_cli.tables import measurements

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RECIPES = ROOT / "docs/recipes.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def output(script):
    result = shell(f"set -e\n{script}")
    assert result.returncode == 0, result.stderr
    return result.stdout


def recipe(words, language="sh"):
    (found,) = (block for block in blocks(RECIPES, language) if words in block)
    return found


def cron(words):
    """What cron would mail."""
    command = recipe(words, "crontab").split(maxsplit=5)[5]
    result = shell(f"HOME=$PWD sh -c {shlex.quote(command)}")
    return result.stdout + result.stderr


@pytest.fixture(autouse=True)
def sample_data(scratch_folder):
    shutil.copytree(ROOT / "sample_data", "sample_data")


@pytest.fixture
def alerts(anomaly):
    """The recipes' files, and the rows that their model flags."""
    output(recipe("cp sample_data"))
    return anomaly("score model.npz metrics.csv --only-anomalies --explain").rows()


@pytest.mark.parametrize("name", ["docs/models.md", "docs/alerts.md", "docs/cluster.md", "docs/report.md"])
def test_examples_run(name):
    script = "".join(blocks(ROOT / name, "sh"))
    assert "anomaly " in script
    output(script)


@pytest.mark.parametrize("name", ["README.md"])
def test_examples_print_what_is_shown(name):
    printed = output("".join(blocks(ROOT / name, "sh")))
    shown = [line for block in blocks(ROOT / name, "text") for line in block.splitlines() if line != "…"]
    scores = re.compile(r",[\d.]+(?=,1,)")  # their last digits depend on the machine
    assert shown
    assert {scores.sub("", line) for line in shown} <= set(scores.sub("", printed).splitlines())


def test_cron_mails_only_when_something_is_wrong(alerts):
    assert len(cron("score").splitlines()) == 1 + len(alerts) > 1
    write("metrics.csv", "".join(Path("history.csv").read_text().splitlines(keepends=True)[:4]))
    assert cron("score") == ""
    os.remove("metrics.csv")
    assert "metrics.csv" in cron("score")


def test_the_weekly_refit_is_quiet_and_keeps_the_model_if_it_fails(anomaly, alerts):
    assert cron("tune") == cron("tune") == ""
    assert anomaly("inspect model.npz --json").json["threshold_origin"] == "tuned"
    before = Path("model.npz").read_bytes()
    os.remove("incidents.csv")
    assert "incidents.csv" in cron("tune") and Path("model.npz").read_bytes() == before


def test_following_a_live_file(alerts):
    command = ["bash", "-c", recipe("tail -n", "bash")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            for _ in range(1 + len(alerts)):
                process.stdout.readline()
            with open("metrics.csv", "a") as file:
                file.write("now,web-1,300,44,5.5,912,0,0,\n")
            assert "high latency_ms=912" in process.stdout.readline()
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def test_scripts_sort_awk_and_completion(alerts):
    assert output(recipe("--exit-code")) == "see alerts.csv\n"
    highest = sorted((row["anomaly_score"] for row in alerts), key=float, reverse=True)[:3]
    assert output(recipe("sort -gr")).split() == highest
    hosts = [row["host"] for row in alerts]
    assert set(output(recipe("awk")).splitlines()) == {f"{host} {hosts.count(host)}" for host in hosts}
    assert "_anomaly_completion" in output(recipe("_ANOMALY_COMPLETE") + "complete -p anomaly")


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_jq(alerts):
    assert [line.split("\t") for line in output(recipe("jq")).splitlines()] == [
        [row["timestamp"], row["host"], re.split("[ =]", row["anomaly_reason"])[1]] for row in alerts
    ]


def test_plain_numpy_gives_the_same_scores(anomaly, alerts):
    output(recipe("plain.npz"))
    exec(recipe("plain.npz", "python"), names := {})
    ours = anomaly("score plain.npz metrics.csv")
    np.testing.assert_allclose(names["scores"], ours.scores, rtol=1e-9)
    assert (names["flagged"] == ours.flags).all()


@pytest.mark.parametrize("name", cli.anomaly.commands)
def test_the_command_reference_is_current(anomaly, name):
    """If this fails, run `make reference`."""
    reference = "".join((ROOT / "docs/commands.md").read_text().split())
    assert "".join(anomaly(f"{name} -h").out.split()) in reference


@pytest.mark.parametrize("options", ["--model gaussian", "--model multivariate", "", "--kernel poly"])
def test_json_keys_and_model_entries_are_documented(anomaly, options):
    report = anomaly(f"fit sample_data/train.csv -o m.npz --json {options}").json
    report |= anomaly("tune m.npz sample_data/test.csv --label label --json").json
    model = np.load("m.npz")
    entries = [*model, *re.findall(r'"(\w+)":', model["metadata"].item())]
    for keys, page in ((report, "output.md"), (entries, "model-file.md")):
        assert set(keys) <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text()))


def test_the_names_that_are_left_out_are_documented():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/input.md").read_text().lower()))
    patterns = [pattern.pattern for name, pattern in vars(measurements).items() if name.endswith("_NAMES")]
    words = set(re.findall("[a-z]{2,}", " ".join(patterns)))
    assert words
    assert words <= set(re.findall("[a-z]+", quoted))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_sample_data_is_what_its_script_writes():
    subprocess.run([sys.executable, ROOT / "sample_data/generate.py", "."], check=True)
    for path in Path("sample_data").glob("*.csv"):
        assert Path(path.name).read_bytes() == path.read_bytes()
