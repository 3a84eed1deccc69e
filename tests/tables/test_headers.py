"""What stands above the data, and what tools print."""

import pytest
from support import write

VMSTAT = """\
procs -----------memory---------- ------cpu----- -----timestamp-----
 r  b   swpd   free us sy  id                 UTC
"""
TOOLS = {
    "df": (
        "Filesystem  1K-blocks  Used Available Use% Mounted on\n"
        "/dev/sda1        1000   250       750  25% /\n"
        "tmpfs            3000     0      3000   0% /media/My Disk\n"
        "none                -     -         -   5% /proc\n",
        {"1K-blocks": 2000, "Used": 125, "Available": 1875, "Use%": 10},
    ),
    "df -h": (
        "Filesystem  Size  Used Use% Mounted on\n"
        "/dev/sda1   1.5G  500M  30% /\ntmpfs       500M     0   0% /run\n",
        {"Size": 1018 << 20, "Used": 250 << 20, "Use%": 15},
    ),
    "ps aux": (
        "USER   PID %CPU   RSS TTY      START   TIME COMMAND\n"
        "root     1  0.5  1000 ?        Jan03   0:08 /sbin/init splash\n"
        'ann    977  2.5 12345000 pts/0 02:11   0:00 sh -c "sleep 5, 6\n'
        "root    12  0.0     2 ?        Jan03   0:00 [kthreadd]\n",
        {"%CPU": 1, "RSS": 4115334},
    ),
    "vmstat -t": (
        f"{VMSTAT} 1  0      0   9000  3  1  96 2026-03-02 10:00:00\n"
        f"{VMSTAT} 3  0      0   8000  0  0 100 2026-03-02 10:00:01\n",
        {"r": 2, "b": 0, "swpd": 0, "free": 8500, "us": 1.5, "sy": 0.5, "id": 98},
    ),
    "du -h": ("0\t./empty\n4.0K\t./my notes\n2.0M\t.\n", {"1": 684 << 10}),
    "docker stats": (
        "CONTAINER ID   CPU %    MEM USAGE   STATUS\n"
        "a1b2c3d4e5f6   1.50%    512 MiB     Up 2 hours\n"
        "f6e5d4c3b2a1   2.50%    1.5 GiB     Up\n"
        "0a1b2c3d4e5f   2.00%    256 MiB     Up 1 day\n",
        {"CPU %": 2, "MEM USAGE": 768},
    ),
    "comma and space": ("count, queue\n35, 58\n45, 62\n", {"count": 40, "queue": 60}),
    "names like numbers": ("1min,5min\n1,2\n3,4\n", {"1min": 2, "5min": 3}),
    "a title over units": ("Latency\np99,rx\n200 ms,5 MB/s\n300 ms,7 MB/s\n", {"p99": 250, "rx": 6}),
    "a row of units": ("speed,load,n\nkm/h,%,\n1,2,3\n3,4,5\n", {"speed": 2, "load": 3, "n": 4}),
    "bracketed units": ("a,b\n[knots],(lux)\n1,2\n3,4\n", {"a": 2, "b": 3}),
    "commented units": ("#wind gust\n#m/s m/s\n1 2\n3 4\n", {"wind": 2, "gust": 3}),
    "two levels": ("Price,Close\nTicker,X\nDate,\n2026-03-02,1\n2026-03-03,3\n", {"Close": 2}),
    "units far down": ("# note\n" * 6 + "a,b\nms,%\n1,2\n3,4\n", {"a": 2, "b": 3}),
    "stacked": (
        "Id,m1,m2\nStatus,Done,Done\nNotes,,\nLabel,x,y\n2026/03/02,1,2\n2026/03/03,3,4\n",
        {"m1": 2, "m2": 3},
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_it_is_read_and_so_is_what_we_write_back(anomaly, tool):
    text, means = TOOLS[tool]
    found = anomaly("fit -o m.npz --model gaussian --json", write("x.txt", text)).json
    assert dict(zip(found["columns"], found["mean"], strict=True)) == pytest.approx(means)
    if tool != "du -h":
        write("scored.txt", anomaly("score m.npz x.txt").out)
        assert len({anomaly(f"score m.npz {name}.txt --format scores").out for name in ("x", "scored")}) == 1


def test_the_last_column_takes_the_rest_of_the_line(anomaly):
    rows = anomaly("scan --format jsonl", write("x.txt", TOOLS["ps aux"][0])).jsonl
    assert [row["COMMAND"] for row in rows] == ["/sbin/init splash", 'sh -c "sleep 5, 6', "[kthreadd]"]


def test_rows_that_may_be_headers_name_skip_lines(anomaly):
    write("x.csv", "cpu,disk\nweb,web\nmean,max\n1,2\n3,4\n")
    error = anomaly("fit x.csv -o m.npz", code=2).err
    assert "--skip-lines 2" in error and "--skip-bad-rows" not in error
    assert anomaly("fit x.csv -o m.npz --skip-lines 2 --json").json["columns"] == ["mean", "max"]


def test_endless_comments_name_the_limit(anomaly):
    write("x.csv", "# note 1, 2\n" * 100_000 + "a,b\n1,2\n3,5\n")
    error = anomaly("fit x.csv -o m.npz", code=2).err
    assert "20,000 lines" in error and "--skip-lines" in error
    assert anomaly("fit x.csv -o m.npz --skip-lines 100000 --json").json["rows"] == 2


def test_a_quote_is_no_delimiter(anomaly):
    assert anomaly("fit -o m.npz --json", write("x.csv", 'sep="\na,b\n1,2\n3,5\n')).json["rows"] == 2


@pytest.mark.parametrize("closing", ['24" monitor', 'size 24"', '"small'])
def test_a_stray_quote_is_refused(anomaly, closing):
    write("x.csv", 'a,b,note\n1,2,ok\n3,4,"big\n' + "5,6,ok\n" * 9 + f"7,8,{closing}\n9,1,ok\n")
    assert "line 3: a quote is opened here" in anomaly("scan x.csv --skip-bad-rows", code=2).err


def test_an_address_is_no_stray_quote(anomaly):
    write("x.csv", 'rent,address\n500,"Flat 2\n12, High Street"\n700,Mill\n')
    assert anomaly("fit x.csv -o m.npz --json").json["rows"] == 2
