"""Which rows are known to be anomalous."""

import click

from anomaly_cli.commands.options.declaring import PATH, bundle, lazily, option


def label_options(purpose: str) -> tuple[click.Option, ...]:
    return (
        option("--label", metavar="COL", help=f"{purpose}: 1, true or yes; 0, false or no."),
        option("--anomaly-value", metavar="V", help="The label that means anomalous; any other is normal."),
        option("--normal-value", metavar="V", help="The label that means normal; any other is anomalous."),
        option(
            "--windows",
            metavar="FILE",
            type=PATH,
            help="Labels as times instead: columns start and end, such as the csv of watch.",
        ),
    )


labels = bundle(
    "labels", lazily("jobs.stages.labelled", "Labels"), *label_options("The column that marks anomalies")
)
