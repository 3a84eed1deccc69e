"""The docs' examples run, and say what the program does. An `sh` block is one that runs to its end."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, shell, write, write_csv

from anomaly_cli import cli
from anomaly_cli.tables.columns import measurements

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


@pytest.mark.parametrize(
    "name", ["docs/labels.md", "docs/alerts.md", "docs/cluster.md", "docs/report.md", "docs/watch.md"]
)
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


def test_cron_mails_each_incident_once(anomaly, alerts):
    assert cron("watch") == anomaly("watch model.npz metrics.csv").out != ""
    assert cron("watch") == cron("fit") == cron("watch") == ""
    before = Path("model.npz").read_bytes()
    os.remove("metrics.csv")
    assert "metrics.csv" in cron("watch") and "metrics.csv" in cron("fit")
    assert Path("model.npz").read_bytes() == before


def test_cron_mails_only_when_a_table_is_wrong(anomaly, random):
    anomaly("fit -o orders.npz", write_csv("orders.csv", random.normal(size=(2000, 2))))
    write("orders.csv", "a,b\n0,0\n")
    assert cron("score") == ""
    write("orders.csv", "a,b\n0,0\n9,0\n")
    assert "high a=9" in cron("score")


def test_the_systemd_units(alerts):
    os.makedirs(".local/bin")
    os.symlink(shutil.which("anomaly"), ".local/bin/anomaly")
    service = write("anomaly.service", recipe("[Service]", "ini").replace("%h", os.getcwd()))
    assert "opened" in output(Path(service).read_text().split("ExecStart=")[1])
    if shutil.which("systemd-analyze"):
        output(f"systemd-analyze verify ./{service} ./{write('anomaly.timer', recipe('[Timer]', 'ini'))}")


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="needs jq and curl")
def test_the_webhook_gets_each_line_even_if_it_was_down(anomaly, alerts):
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(posts) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = f"export no_proxy=127.0.0.1 WEBHOOK_URL=http://127.0.0.1:{server.server_port}/\n"
        codes = [shell(settings + recipe("curl")).returncode for _ in range(3)]
        server.shutdown()
    assert codes == [22, 0, 0]
    assert posts == [{"text": anomaly("watch model.npz metrics.csv").out}] * 2


def test_following_a_live_file(anomaly, alerts):
    told = anomaly("watch model.npz metrics.csv").out
    command = ["bash", "-c", recipe("-F metrics.csv", "bash")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            assert process.stdout.read(len(told)) == told
            output("tail -n +2 sample_data/test.csv | cut -d, -f1-7 >> metrics.csv")
            assert process.stdout.readline().startswith(("opened", "closed"))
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
    assert [line.split("\t") for line in output(recipe("jq -r")).splitlines()] == [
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
    with np.load("m.npz") as archive:
        model = dict(archive)
    entries = [*(name.split(".")[0] for name in model), *json.loads(model["metadata"].item())]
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
