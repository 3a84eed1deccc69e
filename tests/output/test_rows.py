import os
from pathlib import Path

import pytest
from support import write

pytestmark = pytest.mark.usefixtures("model")
MIXED = 'code,a,b\n007,10.0,20\n"x,""y""",30,20\ngap,,\nbig,10,Infinity\nhalf,NA,21\n'


def test_rows_are_written_as_typed(anomaly):
    result = anomaly("score m.npz", write("x.csv", MIXED))
    assert [line.rsplit(",", 2)[0] for line in result.out.splitlines()] == MIXED.splitlines()
    assert [row["is_anomaly"] for row in result.rows()] == ["0", "1", "", "1", "0"]
    assert "1 row with no measurement" in result.err


def test_scores_take_the_inputs_decimal_mark_except_as_bare_numbers(anomaly):
    score = anomaly("score m.npz", write("x.csv", "a;b\n10,5;20\n;NA\n")).rows(";")[0]["anomaly_score"]
    assert "," in score and len(score) > 9
    assert anomaly("score m.npz x.csv --format scores").out == score.replace(",", ".") + "\nnan\n"


def test_jsonl(anomaly):
    rows = anomaly("score m.npz --format jsonl", write("x.csv", MIXED + '"\x1b\\\n",10,20\n')).jsonl
    assert [row["code"] for row in rows] == ["007", 'x,"y"', "gap", "big", "half", "\x1b\\\n"]
    assert [row["a"] for row in rows] == [10, 30, None, 10, None, 10]
    assert [row["is_anomaly"] for row in rows] == [0, 1, None, 1, 0, 0]
    assert rows[3]["anomaly_score"] == 1e300


@pytest.mark.parametrize(
    "options", ["", "--explain", "--format jsonl --explain", "--top 3", "--format scores"]
)
def test_only_anomalies_is_silent_on_clean_input(anomaly, options):
    result = anomaly(f"score m.npz --only-anomalies --exit-code {options}", write("x.csv", "a,b\n10,20\n"))
    assert (result.out, result.err) == ("", "")


def test_only_anomalies_and_exit_code_count_unscored_rows(anomaly):
    result = anomaly("score m.npz --only-anomalies", write("x.csv", MIXED))
    assert [row["code"] for row in result.rows()] == ['x,"y"', "gap", "big"]
    anomaly("score m.npz --exit-code", write("x.csv", "c,a,b\nx,,\n"), code=1)


@pytest.mark.parametrize("header", ["a,b", "a;b\r\n", "b  a\n", "Title\n\na\tb\n"])
def test_a_header_alone_is_valid_and_quiet(anomaly, header):
    result = anomaly("score m.npz", write("x.csv", header))
    assert result.out.startswith(header.splitlines()[-1]) and result.out.endswith("is_anomaly\n")
    assert result.err == ""


def test_top_spans_files(anomaly):
    files = write("x.csv", "a,b\n11,20\n14,20\n10,20\n"), write("y.csv", "a,b\n12,20\n19,20\n")
    assert [row["a"] for row in anomaly("score m.npz --top 3", *files).rows()] == ["19", "14", "12"]


def test_later_files_are_laid_out_like_the_first(anomaly):
    files = (
        write("x.csv", "a,b,c\n10.5,20,x\n"),
        write("y.csv", "C;B;A\np,q;20;10,5\n"),
        write("z.csv", "b\ta\n20\t10.5\n"),
    )
    first, second, third = anomaly("score m.npz", *files).rows()
    assert second == first | {"c": "p,q"}
    assert third == first | {"c": ""}
    assert "--output-dir" in anomaly("score m.npz z.csv x.csv", code=2).err


def test_scoring_scored_output_replaces_the_scores(anomaly):
    write("scored.csv", anomaly("score m.npz --explain --threshold 0", write("x.csv", MIXED)).out)
    assert anomaly("score m.npz scored.csv").out == anomaly("score m.npz x.csv").out


def test_output_dir_keeps_going_and_never_collides(anomaly):
    for folder in ("mon", "tue"):
        os.mkdir(folder)
        write(f"{folder}/x.csv", f"a,b,{folder}\n10,20,x\n")
    write("bad.csv", "a,c\n1,2\n")
    result = anomaly("score m.npz mon/x.csv bad.csv tue/x.csv train.csv tue/x.csv --output-dir out", code=2)
    assert "bad.csv has no column 'b'" in result.err
    assert sorted(os.listdir("out")) == ["mon-x.csv", "train.csv", "tue-x-2.csv", "tue-x.csv"]
    assert Path("out/tue-x.csv").read_text() == anomaly("score m.npz tue/x.csv").out


@pytest.mark.parametrize(
    "command",
    [
        "score m.npz train.csv -o train.csv",
        "score m.npz train.csv -o link",
        "score m.npz train.csv -o m.npz",
        "score m.npz train.csv --output-dir .",
        "scan train.csv -o train.csv",
        "fit train.csv -o train.csv",
        "fit train.csv -o notes.txt",
        "tune m.npz train.csv --label a -o notes.txt",
        "score m.npz train.csv missing.csv -o notes.txt",
    ],
)
def test_nothing_is_destroyed(anomaly, command):
    os.symlink("train.csv", "link")
    write("notes.txt", "keep me")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    anomaly(command, code=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_replacing_keeps_permissions_and_links(anomaly):
    os.chmod("m.npz", 0o640)
    os.symlink("m.npz", "current.npz")
    anomaly("fit train.csv -o current.npz --model gaussian")
    assert os.path.islink("current.npz") and os.stat("m.npz").st_mode & 0o777 == 0o640
    assert anomaly("inspect m.npz --json").json["model"] == "gaussian"


def test_users_text_stays_text(anomaly):
    write("x.csv", "=cmd(),[red]x[/red],\x1b[2Jy\n1,2,3\n2,3,5\n4,1,4\n")
    for shown in (anomaly("fit x.csv -o m.npz --model gaussian").err, anomaly("inspect m.npz").out):
        assert "[red]x[/red]" in shown and "\x1b" not in shown
    assert "\x1b" not in anomaly("score m.npz train.csv", code=2).err
    write("y.csv", "=cmd(),[red]x[/red],\x1b[2Jy\n100,2,50\n")
    reason = anomaly("score m.npz y.csv --explain").rows()[0]["anomaly_reason"]
    assert reason.startswith("high =cmd()=100") and "\x1b" not in reason
