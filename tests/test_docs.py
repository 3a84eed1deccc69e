"""The docs' examples run, and say what the program does. An `sh` block is one that runs to its end."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, shell, write, write_csv

from anomaly_cli import cli
from anomaly_cli.tables.columns import measurements

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RECIPES, FLEET = ROOT / "docs/recipes.md", ROOT / "docs/fleet.md"
SPIKE = "timestamp,host,rps,cpu_pct,memory_gb,latency_ms,errors\n2026-03-16 00:00:00,db-1,50,9,9,9000,0\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def output(script):
    result = shell(f"set -e\n{script}")
    assert result.returncode == 0, result.stderr
    return result.stdout


def recipe(words, language="sh", page=RECIPES):
    (found,) = (block for block in blocks(page, language) if words in block)
    return found


def cron(words, page=RECIPES):
    """What cron would mail."""
    command = recipe(words, "crontab", page).split(maxsplit=5)[5]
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


@pytest.mark.parametrize("name", ["labels", "cluster", "report", "table", "models", "series", "time"])
def test_examples_run(name):
    script = "".join(blocks(ROOT / f"docs/{name}.md", "sh"))
    assert "anomaly " in script
    output(script)


@pytest.mark.parametrize("name", ["README.md", "docs/fleet.md", "docs/business.md"])
def test_examples_print_what_is_shown(name):
    printed = output("".join(blocks(ROOT / name, "sh")))
    shown = {line for block in blocks(ROOT / name, "text") for line in block.splitlines() if line != "…"}
    assert shown and shown <= set(printed.splitlines())


def test_the_python_example_runs():
    exec(blocks(ROOT / "docs/python.md", "python")[0], names := {})
    assert len(names["oddest"]) == 3 and "opened" in set(names["incidents"].event)


def test_cron_mails_each_incident_once(anomaly, alerts):
    write("rules.toml", "")
    assert cron("watch", FLEET) == anomaly("watch model.npz metrics.csv").out != ""
    assert cron("watch", FLEET) == cron("fit", FLEET) == cron("watch", FLEET) == ""
    before = Path("model.npz").read_bytes()
    os.remove("metrics.csv")
    assert "metrics.csv" in cron("watch", FLEET) and "metrics.csv" in cron("fit", FLEET)
    assert Path("model.npz").read_bytes() == before


def test_a_rotated_log_loses_no_line(anomaly, alerts):
    told, lines = anomaly("watch model.npz metrics.csv").out, Path("metrics.csv").read_text().splitlines(True)
    write("metrics.csv", "".join(lines[:7000]))
    first = output(recipe("metrics.csv.1"))
    write("metrics.csv.1", "".join(lines[:8000]))
    write("metrics.csv", "".join(lines[8000:]))
    assert first + output(recipe("metrics.csv.1")) == told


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
            self.send_response([503, 302, 204][len(posts) - 1])
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = f"export no_proxy=127.0.0.1 WEBHOOK_URL=http://127.0.0.1:{server.server_port}/\n"
        codes = [shell(settings + recipe("outbox")).returncode for _ in range(4)]
        server.shutdown()
    assert codes == [1, 1, 0, 0]
    assert posts == [{"text": anomaly("watch model.npz metrics.csv").out}] * 3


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


def test_completion():
    assert "_anomaly_completion" in output(recipe("_ANOMALY_COMPLETE") + "complete -p anomaly")


def test_the_nagios_check(anomaly, alerts):
    assert shell(recipe("CRITICAL")).returncode == 3
    anomaly("watch model.npz sample_data/train.csv --state watch.state")
    assert shell(recipe("CRITICAL")).returncode == 0
    anomaly("watch model.npz --state watch.state", write("x.csv", SPIKE))
    assert shell(recipe("CRITICAL")).returncode == 2


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def prometheus():
    """A real one on loopback, whose second host has been overloaded for the last quarter of an hour."""
    if not all(map(shutil.which, ["prometheus", "promtool", "curl"])):
        pytest.skip("needs Prometheus and curl")
    times = (time.time() // 300 - np.arange(288)[::-1]) * 300
    loads = np.random.default_rng(0).normal(2, 0.1, (2, len(times)))
    loads[1, -3:] = 40
    samples = [
        f'node_load1{{instance="web-{host}"}} {load:.2f} {at:.0f}\n'
        for host in range(2)
        for load, at in zip(loads[host], times, strict=True)
    ]
    output(f"promtool tsdb create-blocks-from openmetrics {write('loads', ''.join(samples) + '# EOF')} data")
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", f"--config.file={write('empty.yml', '')}", "--storage.tsdb.path=data"]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], stderr=subprocess.DEVNULL) as server:
        try:
            output(f"curl --noproxy '*' -sf --retry 30 --retry-all-errors --retry-delay 1 {address}/-/ready")
            yield f"http://{address}"
        finally:
            server.kill()


def test_prometheus_in_and_out(prometheus):
    settings = f"export no_proxy=127.0.0.1 PROMETHEUS={prometheus} TEXTFILES=.\n"
    told = output(settings + recipe("query_range"))
    assert told.startswith("opened") and "web-1" in told and len(told.splitlines()) == 1
    output(settings + recipe("TEXTFILES") + "promtool check metrics < anomaly.prom")
    assert 'anomaly_open_incidents{state="watch.state"} 1' in Path("anomaly.prom").read_text()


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
