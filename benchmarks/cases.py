"""The command lines that `speed.py` times. `peer` stands for `peers.py`, and `inputs.py` makes the tables."""

BIG, SMALL, LABELLED = "plain-2000000-12.csv", "plain-1000-12.csv", "labelled-2000000-12.csv"
FIT = "anomaly fit -q -o m.npz"
MULTIVARIATE = f"{FIT} --model multivariate"
SCORE = "anomaly score -q m.npz"
FLEET, METRIC, APPENDED = "fleet-2000000-5.csv", "metric-100000-1.csv", "appended-50-5.csv"
SWARM, RAGGED = "swarm-2000000-5.csv", "ragged-2000000-5.csv"
SHOPS, REQUESTS = "shops-182600-100.csv", "requests-10000000-4.csv"
CATEGORIES = "categories-100000-4.csv"
BY_THE_MINUTE = "--every 1m --measure 'count,share(status>=500),p95(seconds)'"
WATCH = "cp old.state new.state; anomaly watch m.npz --state new.state"


def classic(rows, width, nu, sharpness=1):
    table, gamma = f"noise-{rows}-{width}.csv", sharpness / width
    title = f"classic `fit`, {rows:,} × {width}, ν {nu}, γ {gamma:g}"
    return (
        title,
        "`OneClassSVM`",
        "",
        f"{FIT} {table} --nu {nu} --gamma {gamma} --json",
        f"peer fit svm {table} {nu} {gamma}",
        "same_model",
    )


def both(kind, table=BIG):
    return f"{FIT} --model {kind} {table}; peer fit {kind} {table}"


# Title, peer, set-up, our command, the peer's, and the check that they agree.
PEERS = [
    (
        "series `fit` and `score`: 50 hosts, 5 metrics, 2M rows",
        "pandas",
        "",
        f"{FIT} {FLEET} && {SCORE} {FLEET}",
        f"peer fit_series {FLEET} && peer score_series {FLEET}",
        "same_rows",
    ),
    (
        "series `fit` and `score`: 1,000 hosts out of step, each missing 5%",
        "ours, in step",
        "",
        f"{FIT} {RAGGED} && {SCORE} {RAGGED}",
        f"{FIT} {SWARM} && {SCORE} {SWARM}",
        "nothing",
    ),
    (
        "series `fit` and `score`: 100 daily series of five years",
        "Prophet",
        "",
        f"{FIT} {SHOPS} && {SCORE} {SHOPS}",
        f"peer prophet {SHOPS}",
        "same_rows",
    ),
    (
        "`score`, 10M events by the minute",
        "`read_csv` and `resample`",
        f"{FIT} {REQUESTS} {BY_THE_MINUTE}",
        f"{SCORE} {REQUESTS}",
        f"peer resample {REQUESTS}",
        "same_buckets",
    ),
    *(
        (
            "series `fit` and `score`: one metric, 100,000 rows",
            name,
            "",
            f"{FIT} {METRIC} && {SCORE} {METRIC}",
            f"peer {function} {METRIC}",
            "same_rows",
        )
        for name, function in (("statsmodels `STL`", "stl"), ("river `HoltWinters`", "holt_winters"))
    ),
    *(
        (
            "`watch --state`, 50 rows added to those 2M",
            name,
            f"{FIT} {FLEET}; peer fit_series {FLEET}; rm -f old.state; cp {FLEET} log.csv; "
            f"anomaly watch m.npz log.csv --state old.state; tail -n +2 {APPENDED} >> log.csv",
            f"{WATCH} log.csv",
            command,
            "nothing_to_report",
        )
        for name, command in (
            ("pandas, scoring only", "peer score_series log.csv"),
            ("ours, on the 50 alone", f"{WATCH} {APPENDED}"),
        )
    ),
    *(
        (
            f"`score`, {kind}, 2M rows",
            "pandas + scikit-learn",
            both(kind),
            f"{SCORE} {BIG}",
            f"peer score {BIG}",
            "same_scores",
        )
        for kind in ("gaussian", "multivariate")
    ),
    (
        "`score`, multivariate, 2M rows",
        "Polars + numpy",
        both("multivariate"),
        f"{SCORE} {BIG}",
        f"peer score_with_polars {BIG}",
        "same_scores",
    ),
    (
        "`score`, multivariate, 1,000 rows",
        "pandas + scikit-learn",
        both("multivariate", SMALL),
        f"{SCORE} {SMALL}",
        f"peer score {SMALL}",
        "same_scores",
    ),
    (
        "`score`, default, 1,000 rows",
        "`IsolationForest`",
        f"{FIT} {BIG}; peer fit forest {SMALL}",
        f"{SCORE} {SMALL}",
        f"peer score {SMALL}",
        "same_rows",
    ),
    *(
        (
            f"`fit`, {kind}, 2M rows",
            "pandas + scikit-learn",
            "",
            f"{FIT} --model {kind} {BIG} --json",
            f"peer fit {kind} {BIG}",
            "same_model",
        )
        for kind in ("gaussian", "multivariate")
    ),
    (
        "default `fit` and `score`, 2M rows",
        "`IsolationForest`",
        "",
        f"{FIT} {BIG} && {SCORE} {BIG}",
        f"peer fit forest {BIG} && peer score {BIG}",
        "same_rows",
    ),
    classic(100_000, 10, 0.05),
    *(classic(20_000, width, nu) for width in (2, 100) for nu in (0.001, 0.05, 0.5)),
    *(classic(20_000, width, nu, 10) for width, nu in ((2, 0.001), (2, 0.05), (2, 0.5), (10, 0.05))),
    (
        "SVDD `score`, 200,000 rows, 2,500 support vectors",
        "`OneClassSVM`",
        f"{FIT} noise-50000-10.csv --nu 0.05; peer fit svm noise-50000-10.csv 0.05 0.1",
        f"{SCORE} noise-200000-10.csv",
        "peer score noise-200000-10.csv",
        "same_scores 1e-3",
    ),
    *(
        (
            f"`{command}`, 2M rows",
            "pandas + scikit-learn",
            both("multivariate"),
            f"anomaly {command} m.npz {LABELLED} --label label --json",
            f"peer {command} {LABELLED}",
            "same_figures",
        )
        for command in ("evaluate", "tune")
    ),
]

# Title, the options of `fit`, the input (a million rows of 12 columns), and the options of `score`.
MILLION, TENTH = "plain-1000000-12.csv", "plain-100000-12.csv"
SHAPES = [
    ("plain", "", MILLION, ""),
    ("standard input", "", f"<(cat {MILLION})", ""),
    ("gzip", "", f"{MILLION}.gz", ""),
    ("CRLF", "", "crlf-1000000-12.csv", ""),
    ("quoted text", "", "quoted-1000000-12.csv", ""),
    ("semicolons, decimal commas", "", "semicolons-1000000-12.csv", ""),
    ("aligned with spaces", "", "aligned-1000000-12.csv", ""),
    ("10% missing cells", "", "gaps-1000000-12.csv", ""),
    ("a unit in every cell", "", "units-1000000-12.csv", ""),
    ("JSON Lines", "", "plain-1000000-12.jsonl", ""),
    ("JSON Lines, text in 1% of the rows", "", "dashes-1000000-12.jsonl", ""),
    ("Parquet", "", "plain-1000000-12.parquet", ""),
    ("Parquet, to Parquet", "", "plain-1000000-12.parquet", "-o scored.parquet"),
    ("to gzip", "", MILLION, "-o scored.csv.gz"),
    ("500 columns, 24,000 rows", "", "plain-24000-500.csv", ""),
    ("1,000 files", "", "folder-1000000-12/*", ""),
    ("1,000 files, `--output-dir`", "", "folder-1000000-12/*", "--output-dir out"),
    ("`--format jsonl`", "", MILLION, "--format jsonl"),
    ("`--explain`", "", MILLION, "--explain"),
    ("`--top 100`", "", MILLION, "--top 100"),
    ("`--plot`", "", MILLION, "--plot scores.png"),
    ("`--report`", "", MILLION, "--report scores.html"),
    ("`--by`, 1,000 groups", "--by host", "hosts-1000000-12.csv", ""),
    ("`--only-high`, 3 columns", "--only-high m0,m1,m2", MILLION, ""),
    ("`--log`, 3 columns", "--log m0,m1,m2", MILLION, ""),
]

# Title, set-up and command.
SCALE = [
    ("`anomaly --help`", "", "anomaly --help"),
    ("`python -c 'import numpy'`", "", "python -c 'import numpy'"),
    (
        "`status`, 50 hosts",
        f"{FIT} {FLEET}; rm -f old.state; anomaly watch m.npz {APPENDED} --state old.state",
        "anomaly status old.state",
    ),
    ("`fit --every`, 10M events", "", f"{FIT} {REQUESTS} {BY_THE_MINUTE}"),
    ("`fit --every` with the default measures, 10M events", "", f"{FIT} {REQUESTS} --every 1m"),
    ("`watch`, 10M events", "", f"anomaly watch m.npz {REQUESTS}"),
    *(
        case
        for rows in (2, 20)
        for table in [f"plain-{rows}000000-12.csv"]
        for case in (
            (f"`fit`, multivariate, {rows}M rows", "", f"{MULTIVARIATE} {table}"),
            (f"`score`, multivariate, {rows}M rows", f"{MULTIVARIATE} {SMALL}", f"{SCORE} {table}"),
            (f"`fit`, default, {rows}M rows", "", f"{FIT} {table}"),
            (f"`score`, default, {rows}M rows", f"{FIT} {BIG}", f"{SCORE} {table}"),
            (f"`scan`, {rows}M rows", "", f"anomaly scan -q {table}"),
        )
    ),
    *(
        case
        for title, table in (
            ("50 hosts, 2M rows", FLEET),
            ("50 hosts, 20M rows", "fleet-20000000-5.csv"),
            ("50 hosts, 2M rows in 1,000 files", "minutes-2000000-5/*"),
            ("1,000 hosts, 2M rows", SWARM),
        )
        for case in (
            (f"series `fit`, {title}", "", f"{FIT} {table}"),
            (f"series `score`, {title}", "", f"{SCORE} {table}"),
            (f"`watch`, {title}", "", f"anomaly watch m.npz {table}"),
        )
    ),
    ("series `score --explain`, 50 hosts, 2M rows", f"{FIT} {FLEET}", f"{SCORE} {FLEET} --explain"),
    ("series `score`, 50 hosts, 1M shuffled rows", f"{FIT} {FLEET}", f"{SCORE} shuffled-1000000-5.csv"),
    (
        "`score`, a category of 50 levels, 2M rows",
        f"{FIT} --no-time --categorical host {FLEET}",
        f"{SCORE} {FLEET}",
    ),
    (
        "`score --explain`, 1M rows that are all flagged",
        f"{FIT} {MILLION} --threshold 0",
        f"{SCORE} {MILLION} --explain",
    ),
    *(
        (f"`score` {way} `.{ending}`, 1M rows", f"{MULTIVARIATE} {SMALL}", f"{SCORE} {files}.csv.{ending}")
        for ending in ("zst", "bz2", "xz")
        for way, files in (("to", f"{MILLION} -o packed"), ("from", "packed"))
    ),
    ("series `fit`, 400 indicators, 100,000 rows", "", f"{FIT} {CATEGORIES} --categorical c0,c1,c2,c3"),
    ("series `score`, 400 indicators, 100,000 rows", "", f"{SCORE} {CATEGORIES}"),
    ("`fit`, default, 4,000 × 2,000", "", f"{FIT} plain-4000-2000.csv"),
    ("`fit`, default, 1,000 rows", "", f"{FIT} {SMALL}"),
    ("`scan`, 1,000 rows", "", f"anomaly scan -q {SMALL}"),
    ("`score` to a workbook, 100,000 rows", f"{MULTIVARIATE} {SMALL}", f"{SCORE} {TENTH} -o book.xlsx"),
    ("`score` from a workbook, 100,000 rows", f"{SCORE} {TENTH} -o book.xlsx", f"{SCORE} book.xlsx"),
    ("`fit --label`, 2M rows", "", f"{FIT} --label label {LABELLED}"),
    ("`score` with what that learnt, 2M rows", f"{FIT} --label label {LABELLED}", f"{SCORE} {LABELLED}"),
    (
        "`tune`, 20M rows",
        f"{MULTIVARIATE} {BIG}",
        "anomaly tune -q m.npz labelled-20000000-12.csv --label label -o t.npz",
    ),
    ("`fit --robust`, 2M rows", "", f"{MULTIVARIATE} --robust {BIG}"),
    (
        "`tune --train`, 1M and 100,000 rows",
        f"{FIT} {SMALL}",
        f"anomaly tune -q m.npz labelled-100000-12.csv --label label --train {MILLION} -o t.npz",
    ),
    ("classic `fit`, `poly`, 100,000 × 10, ν 0.05", "", f"{FIT} noise-100000-10.csv --nu 0.05 --kernel poly"),
    ("`score`, `poly`, 2M rows", f"{FIT} {MILLION} --kernel poly", f"{SCORE} {BIG}"),
    *(
        (f"classic `fit`, {rows:,} × 10, ν 0.01", "", f"{FIT} noise-{rows}-10.csv --nu 0.01")
        for rows in (100_000, 1_000_000)
    ),
]

# Title, set-up and command. Each is run at all the `SIZES`, which stand for ROWS.
SIZES = (10_000, 500_000, 5_000_000)
TROUBLED, DAILY, LOG = "troubled-ROWS-5.csv", "shops-ROWS-5.csv", "requests-ROWS-4.csv"
FRESH_WATCH = f"rm -f s.state; anomaly watch m.npz {TROUBLED} --state s.state"
RULES = r"""printf '[[rule]]\nmatch.column = "m0"\nmin_change = 5\nabove = 150\n' > rules.toml"""
WINDOWS = "printf 'start,end\\n2026-01-05T01:00:00,2026-01-05T02:00:00\\n' > windows.csv"
FROM_PYTHON = f"import pandas, anomaly_cli as anomaly; frame = pandas.read_csv('{TROUBLED}')"
FEATURES = [
    ("series `fit`", "", f"{FIT} {TROUBLED}"),
    ("`fit --update`", "", f"{FIT} {TROUBLED} --update"),
    ("`score`", "", f"{SCORE} {TROUBLED}"),
    ("`score --expected`", "", f"{SCORE} {TROUBLED} --expected"),
    ("`score --explain`", "", f"{SCORE} {TROUBLED} --explain"),
    ("`scan --expected`", "", f"anomaly scan -q {TROUBLED} --expected"),
    ("`watch --report`", "", f"anomaly watch m.npz {TROUBLED} --report report.html"),
    ("`watch --state`", "", FRESH_WATCH),
    ("`watch --rules`", RULES, f"{FRESH_WATCH} --rules rules.toml"),
    ("`status`", "", "anomaly status s.state --format prometheus"),
    (
        "`evaluate --rules`",
        WINDOWS,
        f"anomaly evaluate m.npz {TROUBLED} --windows windows.csv --rules rules.toml",
    ),
    (
        "`tune --rules`",
        "",
        f"anomaly tune -q m.npz {TROUBLED} --windows windows.csv --rules rules.toml -o t.npz",
    ),
    ("Python: `read_csv` alone", "", f'python -c "{FROM_PYTHON}"'),
    *(
        (f"Python: and `{name}`", "", f'python -c "{FROM_PYTHON}; {owner}.{name}(frame)"')
        for owner, names in (("anomaly", ("fit", "scan")), ("anomaly.load('m.npz')", ("score", "watch")))
        for name in names
    ),
    *(
        (f"`{command}`, {title}", "", line)
        for title, table, options in (
            ("days", DAILY, ""),
            ("days, `--holidays US`", DAILY, "--holidays US"),
            ("a Parquet folder", "partitions-ROWS-5", ""),
            ("a Prometheus reply", "prometheus-ROWS-5.json", ""),
            ("events, `--measure`", LOG, BY_THE_MINUTE),
            ("events, the default measures", LOG, "--every 1m"),
            ("an access log", "access-ROWS-9.log", "--every 5m"),
            ("orders of 2,000 customers", "orders-ROWS-2000.csv", "--by customer"),
            ("the same by the hour", "orders-ROWS-2000.csv", "--by customer --every 1h"),
        )
        for command, line in (("fit", f"{FIT} {table} {options}"), ("watch", f"anomaly watch m.npz {table}"))
    ),
    ("`scan --every`", "", f"anomaly scan -q {LOG} {BY_THE_MINUTE}"),
    ("`fit`, a table", "", f"{FIT} plain-ROWS-12.csv"),
    ("`score --expected`, a table", "", f"{SCORE} plain-ROWS-12.csv --expected"),
]
