"""The page of `--report`."""

import html
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import write, write_csv

from anomaly_cli.output.charts.canvas import ANOMALOUS
from anomaly_cli.output.dates import period
from anomaly_cli.output.findings import TRACE_GRID, Trace
from anomaly_cli.output.report import series

MARKUP = "<script>alert(1)</script>\"'><img src=x>{{7*7}}$\\frac{$"


def source():
    return Path("r.html").read_text()


def words(element="body"):
    """The text of each such element."""
    found = re.findall(rf"<{element}\b[^>]*>(.*?)</{element}>", source(), re.S)
    return [" ".join(html.unescape(re.sub("<[^>]*>", " ", each)).split()) for each in found]


@pytest.fixture
def rows(random):
    values = random.normal([10, 20], 1, (300, 2)).round(2)
    values[40], values[7] = (99.5, 20), (10, -3)
    return values


def test_a_table_opens_with_the_answer_and_marks_the_cells(anomaly, rows, tmp_path):
    write_csv("x.csv", rows, note=["fine"] * 300)
    assert anomaly("scan x.csv --report r.html") == anomaly("scan x.csv")
    assert words("h1") == ["2 odd rows in x.csv"] and "Checked 300 rows" in words("header")[0]
    assert words("mark") == ["▲ 99.5", "▼ -3.0"] and words("small") == ["line 42", "line 9"]
    assert words("figcaption") == ["a, in 298 rows", "b, in 298 rows"]
    assert "note:" in words("footer")[0] and words("code") == ["anomaly scan x.csv --report r.html"]
    assert str(tmp_path) not in source() and "://" not in source()


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("text", "answer", "remark"),
    [
        ("", "No rows to check", ""),
        ("10,20\n", "No odd rows", "Checked 1 row."),
        ("10,20\nNA,NA\nx,1\n", "No odd rows", "Another 2 could not be checked"),
        ("inf,20\n-1e308,1e308\n", "2 odd rows", ""),
    ],
)
def test_few_and_wild_rows(anomaly, text, answer, remark):
    anomaly(
        f"score m.npz {write('x.csv', 'a,b' + chr(10) + text)} --skip-bad-rows --report r.html --plot r.png"
    )
    assert words("h1") == [f"{answer} in x.csv"] and remark in words("header")[0]


@pytest.mark.usefixtures("model")
def test_many_blocks_and_files_say_what_is_left_out(anomaly, random, monkeypatch):
    monkeypatch.setattr("anomaly_cli.tables.source.CHUNK_BYTES", 20_000)
    monkeypatch.setattr("anomaly_cli.output.findings.SAMPLE_ROWS", 5000)
    values = random.normal([10, 20], 3, (15_000, 2)).round(2)
    write_csv("x.csv", values)
    values[12_345, 0] = 500
    flagged = anomaly("score m.npz x.csv --report r.html", write_csv("y.csv", values)).flags.sum()
    assert words("h1") == [f"{flagged:,} odd rows in x.csv and y.csv"]
    assert words("small")[0] == "y.csv, line 12347" and len(words("small")) == 20
    assert f"the other {flagged - 20:,} are left out" in words()[0] and "random sample" in words()[0]
    tables = words("table")
    anomaly("score m.npz x.csv y.csv --report r.html --output-dir out")
    assert words("table") == tables


def test_a_trace_is_bounded_and_keeps_a_lone_alarm(random):
    trace, block = Trace(np.zeros(0), np.zeros(0)), np.arange(100_000.0)
    for number in range(10):
        scores = random.random(len(block))
        scores[5] = 1.001 if number == 3 else 0
        trace = trace.merged(Trace(block, scores), 1, number * len(block))
    assert len(trace.x) <= 2 * np.prod(TRACE_GRID) and trace.x[trace.scores > 1].tolist() == [300_005]


@pytest.mark.usefixtures("model")
def test_evaluate_lists_the_worst_mistakes(anomaly):
    write("x.csv", "a,b,label\n11,21,1\n10,20,1\n50,20,1\n10,30,0\n90,20,0\n10,21,0\n")
    anomaly("evaluate m.npz x.csv --label label --report r.html")
    assert words("h1") == ["Caught 1 of 3 anomalous rows, with 2 false alarms in x.csv"]
    assert words("table")[0].endswith("1 caught 2 missed normal 2 false alarms 1 passed")
    assert words("small") == ["line 3", "line 2", "line 6", "line 5"] and words("mark") == ["▲ 90", "▲ 30"]
    assert len(words("svg")) == 4


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("label", [0, 1])
def test_evaluate_with_one_class(anomaly, label):
    anomaly(f"evaluate m.npz {write('x.csv', f'a,b,y{chr(10)}10,20,{label}')} --label y --report r.html")
    assert words("h1")[0].startswith(["No anomalous rows", "Caught 0 of 1"][label])


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("path", "message"),
    [("train.csv", ".html"), ("no/r.html", "folder does not exist")],
)
def test_a_bad_destination_is_refused_before_the_work(anomaly, path, message):
    result = anomaly(f"score m.npz train.csv --report {path}", code=2)
    assert message in result.err and not result.out


def write_fleet(name, random, days, *, hosts=("db", "web"), faults=(), silent_from=None):
    """Half-hourly rows with a daily pattern. A fault is a host, a row of its own, and an amount."""
    steps = np.arange(48 * days.start, 48 * days.stop)
    lines = ["time,host,load,spare"]
    for step, time in zip(
        steps.tolist(), np.datetime64("2026-03-02") + steps * np.timedelta64(30, "m"), strict=True
    ):
        for host in hosts:
            load = 100 + 40 * np.sin(step / 48 * 2 * np.pi) + random.normal()
            load += sum(amount for *where, amount in faults if where == [host, step - steps[0]])
            if not (silent_from and host == hosts[0] and step - steps[0] >= silent_from):
                lines.append(f"{time}:00+02:00,{host},{load:.1f},{random.normal(5):.2f}")
    return write(name, "\n".join(lines) + "\n")


@pytest.fixture
def fleet(anomaly, random):
    anomaly(f"fit {write_fleet('train.csv', random, range(8))} -o m.npz")
    write_fleet("x.csv", random, range(8, 11), faults=[("db", 20, 30), ("web", 60, -70)])


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize("command", ["score m.npz", "watch m.npz", "score m.npz --output-dir out"])
def test_incidents_come_worst_first_with_a_chart(anomaly, command):
    anomaly(f"{command} x.csv --report r.html")
    assert words("h1") == ["2 incidents in x.csv"]
    assert "by host: Tue 10 Mar 2026, 00:00 to Thu 12 Mar 2026, 23:30 (UTC+02:00)" in words("header")[0]
    first, second = words("article")
    assert first.startswith("#1 web spike Wed 11 Mar 2026, 06:00") and "low load=" in first
    assert second.startswith("#2 db spike Tue 10 Mar 2026, 10:00") and "high load=" in second
    assert len(words("svg")) == 2 * 3 and "spare" not in first + second


@pytest.mark.usefixtures("fleet")
def test_the_order_of_the_rows_and_their_files_change_no_incident(anomaly):
    anomaly("score m.npz x.csv --report r.html")
    expected, (header, *lines) = words("h3"), Path("x.csv").read_text().splitlines(keepends=True)
    anomaly(f"score m.npz {write('y.csv', header + ''.join(lines[::-1]))} --report r.html")
    assert words("h3") == expected
    files = [write(f"{host}.csv", header + "".join(lines[at::2])) for at, host in enumerate(["db", "web"])]
    anomaly("score m.npz --output-dir out --report r.html", *files)
    assert words("h3") == expected and "288 rows in 2 groups" in words("header")[0]


@pytest.mark.usefixtures("fleet")
def test_what_an_earlier_run_opened_is_still_reported(anomaly, random):
    assert "two outputs" in anomaly("watch m.npz x.csv --state r.html --report ./r.html", code=2).err
    write_fleet("x.csv", random, range(8, 10), faults=[("web", 94, 50)], silent_from=50)
    for rows in ("146 rows", "0 rows"):
        anomaly("watch m.npz x.csv --state s --report r.html")
        assert f"Checked {rows}" in words("header")[0] and "2 incidents are still open" in words("header")[0]
        assert sorted(title[3:] for title in words("h3")) == ["db silent open", "web spike open"]
        assert any("Wed 11 Mar 2026, 23:00" in card for card in words("article"))


@pytest.mark.usefixtures("fleet")
def test_a_quiet_series_and_its_picture(anomaly, random):
    anomaly("score m.npz x.csv --plot x.svg")
    assert all(
        f">{text}<" in Path("x.svg").read_text() for text in ("11 Mar", "web: load", "db: load", "expected")
    )
    anomaly(f"score m.npz {write_fleet('x.csv', random, range(8, 9), hosts=['db'])} --report r.html")
    assert words("h1") == ["No incidents in x.csv"] and "spare" in words("svg")[0]


def test_a_large_fleet_is_recorded_in_bounded_memory(anomaly, random, monkeypatch):
    hosts = [f"host-{number}" for number in range(30)]
    anomaly(f"fit {write_fleet('train.csv', random, range(8), hosts=hosts)} -o m.npz")
    faults = [(host, 100 + 7 * at, 90 if at == 3 else 30) for at, host in enumerate(hosts)]
    write_fleet("x.csv", random, range(8, 28), hosts=hosts, faults=faults)
    monkeypatch.setattr("anomaly_cli.tables.source.FIRST_CHUNK_BYTES", 50_000)
    monkeypatch.setattr("anomaly_cli.tables.source.CHUNK_BYTES", 50_000)
    monkeypatch.setattr("anomaly_cli.output.recording.MOST_CELLS", 32_000)
    monkeypatch.setattr("anomaly_cli.output.recording.MOST_INCIDENTS", 13)
    kept, overview = [], series._overview
    monkeypatch.setattr(series, "_overview", lambda *given: kept.append(given[0]) or overview(*given))
    anomaly("score m.npz x.csv --report r.html")
    (recording,) = kept
    assert recording.rows == 28_800 and len(recording.readings) <= 1.3 * 8000
    worst = recording.incidents()[0]
    assert (
        worst.groups == ["host-3"]
        and recording.of_group("host-3").between(*recording.around(worst)).sum() > 120
    )
    assert len(words("article")) == 12 and "10 more" in words("svg")[0]
    assert words("h1") == [f"{len(words('li')) + recording.dropped} incidents in x.csv"]
    assert (
        f"The {recording.dropped} least severe are left out" in words()[0]
        and "a sample of its rows" in words()[0]
    )


def test_the_list_is_ranked_by_severity_and_every_link_leads_somewhere(anomaly, random):
    hosts = [f"host-{number}" for number in range(15)]
    anomaly(f"fit {write_fleet('train.csv', random, range(8), hosts=hosts)} -o m.npz")
    amounts = random.permutation(15) * 10 + 50
    faults = [(host, 20 + 15 * at, amounts[at]) for at, host in enumerate(hosts)]
    os.mkdir("folder")
    write_fleet("folder/x.csv", random, range(8, 15), hosts=hosts, faults=faults)
    lines = anomaly("watch m.npz folder/x.csv --format jsonl --report r.html").jsonl
    severities = sorted((line["severity"] for line in lines if line["event"] == "closed"), reverse=True)
    assert words("h1") == [f"{len(severities)} incidents in x.csv"] and len(severities) > 12
    assert [float(line.split()[-1][:-1].replace(",", "")) for line in words("li")] == pytest.approx(
        severities, 0.01
    )
    links, targets = re.findall('<a [^>]*href="#(.*?)"', source()), re.findall(' id="(.*?)"', source())
    assert all(targets.count(link) == 1 for link in links)
    # From the list, and from the overview at each width.
    assert Counter(links) == {"incidents": 12} | {f"chart-{rank}": 3 for rank in range(1, 13)}
    assert "training rows 5,760" in words("footer")[0]


@pytest.mark.parametrize("rows_after", [0, 40])
def test_the_bold_value_is_the_peak_and_the_dots_are_the_abnormal_rows(anomaly, random, rows_after):
    anomaly(f"fit {write_fleet('train.csv', random, range(8), hosts=['db'])} -o m.npz")
    faults = [("db", 91 - rows_after + at, amount) for at, amount in enumerate([60, 70, 300, 80, 60])]
    write_fleet("x.csv", random, range(8, 10), hosts=["db"], faults=faults)
    anomaly("watch m.npz x.csv --report r.html")
    card = words("article")[0]
    assert f"high load={pd.read_csv('x.csv').load.max():g} " in card
    assert ("still open" in card) == (rows_after == 0)
    wide_chart = re.search('<article.*?class="wide">(.*?)</svg>', source(), re.S)[1]
    dots = re.findall(f'<use [^>]*style="fill: {ANOMALOUS}', wide_chart)
    assert len(dots) >= 5 and f", {len(dots)} abnormal rows." in card


def test_a_shared_incident_is_one_card_with_its_hosts(anomaly, random):
    hosts = [f"host-{number}" for number in range(8)]
    anomaly(f"fit {write_fleet('train.csv', random, range(8), hosts=hosts)} -o m.npz")
    faults = [(host, 20, 40 + 20 * at) for at, host in enumerate(hosts[:6])]
    write_fleet("x.csv", random, range(8, 9), hosts=hosts, faults=faults)
    anomaly("watch m.npz x.csv --report r.html")
    (card,) = words("article")
    assert card.startswith("#1 6 of 8 hosts spike") and ", ".join(hosts[5::-1]) in card


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize("command", ["watch", "score"])
def test_a_quiet_page_has_the_oddest_rows(anomaly, random, command):
    anomaly(f"{command} m.npz {write_fleet('x.csv', random, range(8, 9))} --report r.html")
    assert words("h1") == ["No incidents in x.csv"]
    assert len(words("li")) == 5 and all("(expected" in line for line in words("li"))


@pytest.mark.usefixtures("fleet")
def test_evaluate_names_the_missed_event_and_the_false_incident(anomaly):
    spans = ["db,2026-03-10T10:00,2026-03-10T10:00", "db,2026-03-12T03:00,2026-03-12T04:00"]
    write("windows.csv", "\n".join(["host,start,end", *spans]))
    anomaly("evaluate m.npz x.csv --windows windows.csv --report r.html")
    assert words("h1") == ["Caught 1 of 2 events, with 1 false incident in x.csv"]
    assert (
        "missed 1 db: Thu 12 Mar 2026, 03:00 to 04:00 false incidents 1 web: Wed 11 Mar 2026, 06:00"
        in words("dl")[0]
    )


@pytest.mark.parametrize(
    ("last", "step", "expected"),
    [
        ("2026-03-01T00:00:00", 86_400, "Sun 1 Mar 2026"),
        ("2026-03-01T09:30:53", 300, "Sun 1 Mar 2026, 00:00 to 09:30"),
        ("2026-03-02T09:30:53", 1, "Sun 1 Mar 2026, 00:00 to Mon 2 Mar 2026, 09:30:53"),
        ("2026-05-01T00:00:00", 31 * 86_400, "Mar 2026 to May 2026"),
        ("2028-03-01T00:00:00", 365 * 86_400, "2026 to 2028"),
    ],
)
def test_times_are_as_fine_as_the_step(last, step, expected):
    assert period(np.array(["2026-03-01", last], "datetime64[s]").astype(float), step) == expected


MEASURE = """<body><script>
function measure(frame) {
  const page = frame.contentDocument, shown = each => each.getBoundingClientRect().width > 0;
  const size = each => parseFloat(getComputedStyle(each).fontSize)
    * each.closest("svg").getScreenCTM().a;
  document.body.append(Object.assign(document.createElement("output"), {textContent: JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    charts: [...page.querySelectorAll("svg")].filter(shown).length,
    smallest: Math.min(...[...page.querySelectorAll("svg text")].filter(shown).map(size)),
    intruders: page.querySelectorAll("script, img").length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    mark: page.querySelector("mark, .what b").textContent,
  })}));
}
</script>"""


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@needs_chromium
def test_a_fleet_in_a_browser_at_two_widths(anomaly, random, tmp_path):
    hosts = ["db", '"' + MARKUP.replace('"', '""') + '"']
    anomaly(f"fit {write_fleet('train.csv', random, range(8), hosts=hosts)} --by host -o m.npz")
    write_fleet("x.csv", random, range(8, 9), hosts=hosts, faults=[(hosts[1], 20, 90)])
    anomaly("watch m.npz x.csv --report r.html")
    assert measured(tmp_path) == {"overflow": 0, "charts": 2, "intruders": 0, "fetched": 0, "mark": MARKUP}


@needs_chromium
def test_a_table_in_a_browser_at_two_widths(anomaly, rows, tmp_path):
    write_csv("train.csv", rows[50:], **{MARKUP: ["usual", "common"] * 125})
    write_csv("x.csv", rows[:10], **{MARKUP: [MARKUP] + ["usual"] * 9})
    anomaly("fit train.csv -o m.npz --model gaussian --categorical", MARKUP)
    anomaly("score m.npz x.csv --report r.html")
    expected = {"overflow": 0, "charts": 3, "intruders": 0, "fetched": 0, "mark": f"◆\xa0{MARKUP}"}
    assert measured(tmp_path) == expected


def measured(tmp_path):
    """What a browser makes of the page, which must be legible and the same on a phone and at a desk."""
    frame = f'<iframe srcdoc="{html.escape(source())}" onload="measure(this)" width='
    write("frames.html", f'<meta charset="utf-8">{MEASURE}{frame}360></iframe>{frame}1200></iframe>')
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={tmp_path}/user",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "frames.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    phone, desk = (json.loads(html.unescape(each)) for each in re.findall("<output>(.*?)</output>", shown))
    assert min(phone.pop("smallest"), desk.pop("smallest")) >= 9
    assert phone == desk
    return desk
