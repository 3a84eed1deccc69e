import importlib.util
import os
import re
from pathlib import Path

import pytest
from support import shell, write


@pytest.mark.parametrize(
    "command", ["score m.npz", "scan", "evaluate m.npz --label label", "tune m.npz --label label"]
)
def test_pictures(anomaly, random, command):
    rows = "".join(f"{a:.3f},{b:.3f},0\n" for a, b in random.normal(size=(200, 2)))
    write("x.csv", "$\\frac{$,<b>,label\n" + rows + "9,9,1\ninf,0,1\n")
    anomaly("fit x.csv -o m.npz --label label")
    anomaly(f"{command} x.csv --plot x.png")
    anomaly(f"{command} x.csv --plot x.svg")
    assert Path("x.png").read_bytes().startswith(b"\x89PNG")
    assert re.search("&lt;b&gt;|Precision against recall", Path("x.svg").read_text())


@pytest.mark.usefixtures("model")
def test_a_picture_without_matplotlib(anomaly, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    result = anomaly("score m.npz train.csv --plot x.png", code=2)
    assert "anomaly-cli[plot]" in result.err and not result.out


@pytest.mark.usefixtures("model")
def test_under_cron_with_no_home_and_with_a_matplotlibrc(anomaly):
    anomaly("score m.npz train.csv --plot plain.png")
    write("matplotlibrc", "text.usetex: True\nsavefig.dpi: 20\nfont.family: absent\nno such key: 1\n")
    os.mkdir("scratch")
    cron = 'env -i HOME=/dev/null TMPDIR=$PWD/scratch "$(command -v anomaly)"'
    result = shell(f"{cron} score m.npz train.csv --plot cron.png")
    assert (result.returncode, result.stderr, os.listdir("scratch")) == (0, "", [])
    assert Path("cron.png").read_bytes() == Path("plain.png").read_bytes()
