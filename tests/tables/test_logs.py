"""Access logs, the replies of Prometheus, and logs with a torn line."""

import json

import numpy as np
import pytest
from support import write

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables import source
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

COMMON = '10.0.0.1 - ann [02/Mar/2026:14:05:00 +0100] "GET /a?b=1 HTTP/1.1" 200 512'
COMBINED = COMMON + ' "-" "curl/8.5 (x; y)"'


def read(text, passed=0, **options):
    """The readable rows, and what is wrong with the others."""
    origin, rows, problems = Source(write("x", text)), [], []
    origin.skipped_lines = passed
    table = open_table(origin, ReadOptions(**options))
    for block in table.blocks():
        names = table.layout.names
        block, _, columns = block.read((), range(len(names)))
        cells = zip(*(column.filter(~block.unreadable).to_pylist() for column in columns), strict=True)
        rows += [dict(zip(names, row, strict=True)) for row in cells]
        problems += block.problems
    return rows, problems


def test_the_combined_format():
    assert read(COMBINED + "\r\n")[0] == [
        {
            "remote_addr": "10.0.0.1",
            "remote_user": "ann",
            "time_local": "02/Mar/2026:14:05:00 +0100",
            "request_method": "GET",
            "request_uri": "/a?b=1",
            "server_protocol": "HTTP/1.1",
            "status": "200",
            "body_bytes_sent": "512",
            "http_referer": "",
            "http_user_agent": "curl/8.5 (x; y)",
        }
    ]


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (COMMON, {"body_bytes_sent": "512"}),
        (COMMON.replace("512", "-") + " 31000", {"body_bytes_sent": "0", "request_time": "31000"}),
        ("a.example:443 " + COMBINED, {"host": "a.example:443", "remote_addr": "10.0.0.1"}),
        (COMBINED.replace("ann", "Ann Lee"), {"remote_user": "Ann Lee", "remote_addr": "10.0.0.1"}),
        (COMBINED + " 0.031", {"request_time": "0.031"}),
        (COMBINED + ' "1.2.3.4, ::1" 0.5', {"http_x_forwarded_for": "1.2.3.4, ::1", "request_time": "0.5"}),
        (COMBINED + " 77 0.5 0.1, 0.3 x", {"field_1": "77", "upstream_response_time": "0.1", "field_4": "x"}),
        (COMBINED + ' rt=0.5 urt="0.4" to="a b"', {"rt": "0.5", "urt": "0.4", "to": "a b"}),
        (COMBINED.replace("x; y", r"\"x\" \\"), {"http_user_agent": r"curl/8.5 (\x22x\x22 \x5C)"}),
        (COMBINED.replace("GET /a?b=1 HTTP/1.1", r"\x16\x03"), {"request_uri": "", "status": "200"}),
    ],
)
def test_other_layouts_of_a_log(line, fields):
    rows, problems = read(f"{line}\n{line}")
    assert not problems and len(rows) == 2 and fields.items() <= rows[1].items()


def test_a_torn_line_of_an_access_log_is_one_bad_row():
    rows, problems = read("\n".join([COMBINED[30:], COMBINED, "", COMBINED[:-4], COMBINED]), passed=100)
    assert len(rows) == 2
    assert problems == [f"x, line {line}: not a line of an access log" for line in (101, 104)]


def test_a_line_without_its_virtual_host_is_a_bad_row():
    rows, problems = read(f"a.example:80 {COMBINED}\n{COMBINED}\n")
    assert len(rows) == len(problems) == 1


def test_a_status_is_a_code(anomaly, random):
    lines = [
        COMBINED.replace("200 512", f"{random.choice([200, 404])} {size}") for size in random.poisson(99, 50)
    ]
    report = anomaly("fit -o m.npz --json", write("access.log", "\n".join(lines))).json
    assert (report["columns"], report["time"]) == (["body_bytes_sent"], "time_local")
    assert report["left_out"]["status"] == "a code"


def reply(*series, **layout):
    result = [
        {
            "metric": labels,
            "values": [[1772409600.5 + 60 * at, str(value)] for at, value in enumerate(values)],
        }
        for labels, values in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}, **layout)


@pytest.mark.parametrize("layout", [{"separators": ",:"}, {"indent": 2}, {"sort_keys": True}])
def test_a_reply_is_a_long_table_oldest_first(layout):
    rows, _ = read(reply(({"__name__": "up", "job": "a"}, [1, "NaN"]), ({"value": "x"}, ["+Inf"]), **layout))
    assert list(rows[0]) == ["timestamp", "metric", "exported_value", "job", "value"]
    assert [list(row.values()) for row in rows] == [
        ["1772409600.5", "up", "", "a", "1"],
        ["1772409600.5", "", "x", "", "+Inf"],
        ["1772409660.5", "up", "", "a", "NaN"],
    ]


def test_the_values_of_a_reply_may_come_before_their_labels():
    result = [{"values": [[1772409600, "1"]], "metric": {"__name__": "up"}}]
    rows, _ = read(json.dumps({"data": {"result": result, "resultType": "matrix"}, "status": "success"}))
    assert rows == [{"timestamp": "1772409600", "metric": "up", "value": "1"}]


def test_replies_may_follow_one_another(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 50)
    rows, _ = read(reply(({"a": "é}"}, [1])) + reply() + "\n" + reply(({"a": "b"}, [2])))
    assert [(row["a"], row["value"]) for row in rows] == [("é}", "1"), ("b", "2")]


def test_labels_are_groups_and_never_measurements(anomaly, random):
    labels = [
        {"__name__": "load", "job": "node", "instance": f"10.0.0.{host}:9100", "cpu": cpu, "le": le}
        for host in (1, 2)
        for cpu in "01"
        for le in ("0.5", "2.5")
    ]
    write("history.json", reply(*((each, random.normal(50, 1, 150)) for each in labels)))
    report = anomaly("fit history.json -o m.npz --json").json
    assert (report["time"], report["by"], report["columns"]) == (
        "timestamp",
        ["instance", "cpu", "le"],
        ["value"],
    )
    scored = anomaly("score m.npz", write("new.json", reply((labels[0], [50, "NaN", "+Inf"]))))
    assert scored.flags.tolist() == [False, False, True] and np.isnan(scored.scores[1])
    assert anomaly("score m.npz", write("none.json", reply())).rows() == []
    assert anomaly("watch m.npz none.json").out == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{"status":"error","errorType":"bad_data","error":"1:4: parse error"}',
            "Prometheus: 1:4: parse error",
        ),
        (reply(({}, [1, 2]))[:-9], "cut short"),
        (reply(({"a": 5}, [1])), "not laid out"),
        ('{"status":"success","data":{"resultType":"scalar","result":[1,"1"]}}', "no series"),
    ],
)
def test_replies_without_a_table(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_a_log_of_errors_is_no_reply():
    assert read('{"status":"error","errorType":"Timeout","ms":5}\n')[0][0]["ms"] == "5"


@pytest.mark.parametrize("chunk", [9, 1000])
@pytest.mark.parametrize("after", [0, 1, 3])
def test_a_torn_quoted_line_is_one_bad_row_of_a_growing_log(monkeypatch, chunk, after):
    monkeypatch.setattr(source, "FIRST_CHUNK_BYTES", chunk)
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk)
    text = 'a,note,b\n1,"two\nlines, x, y\nmore",2\n1,5" disk,2\n3,"torn\n' + '4,"x, y",5\n' * after
    rows, problems = read(text, passed=100, growing=True)
    assert [row["note"] for row in rows] == ["two\nlines, x, y\nmore", '5" disk', *["x, y"] * after]
    assert len(problems) == 1 and problems[0].startswith("x, line 106:")


def test_an_error_counts_the_lines_of_earlier_runs():
    with pytest.raises(UserError, match="line 103: a quote"):
        read('a,b\n1,2\n3,"x\n', passed=100)
