"""Arguments, and the options that stand alone."""

import click

from anomaly_cli.commands.options.declaring import PATH, POSITIVE, Number, bundle, lazily, option

MODELS = click.Choice(["svdd", "gaussian", "multivariate"])
model_argument = click.argument("model_path", metavar="MODEL", type=PATH)
files = click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=PATH, callback=lambda _c, _p, names: names or ("-",)
)
quiet = click.option("-q", "--quiet", is_flag=True, help="No summary, warnings or progress.")
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Report as one JSON object on standard output."
)
SEED = option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Seed for sampling rows (default 0)."
)
seed = bundle("seed", lambda seed: seed, SEED)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Share the files out on this Dask cluster.")
THRESHOLD = (
    option(
        "--false-alarm-rate",
        type=Number(0, 1, min_open=True, max_open=True),
        metavar="R",
        help="Flag this share of normal rows.",
    ),
    option("--threshold", type=Number(), metavar="T", help="Flag scores above T."),
    option("--epsilon", type=POSITIVE, metavar="E", help="Flag densities below E (Gaussian models)."),
)
threshold = bundle("cutoff", lazily("jobs.stages.scoring", "Cutoff"), *THRESHOLD)
rules = click.option(
    "--rules", metavar="FILE", type=PATH, help="Read limits, mutes and more from this TOML file."
)
