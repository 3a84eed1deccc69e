"""Which rows are known to be anomalous."""

from typing import Any

import click

from anomaly_cli.commands.options.declaring import PATH, Decorator, at_most_one, bundle, option


def labels(*, required: bool, purpose: str) -> Decorator:
    def marking(
        label: str | None, windows: str | None, anomaly_value: str | None, normal_value: str | None
    ) -> Any:
        from anomaly_cli.jobs.marking import Marking
        from anomaly_cli.tables.columns.labels import LabelColumn

        at_most_one(label=label, windows=windows)
        if required and label is None and windows is None:
            raise click.UsageError("say which rows are anomalous, with --label or --windows.")
        if label is None and (anomaly_value, normal_value) != (None, None):
            raise click.UsageError("--anomaly-value and --normal-value need --label.")
        if windows == "-" and "-" in click.get_current_context().params["files"]:
            raise click.UsageError("standard input can be read only once.")
        return Marking(None if label is None else LabelColumn(label, anomaly_value, normal_value), windows)

    return bundle(
        "marking",
        marking,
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
