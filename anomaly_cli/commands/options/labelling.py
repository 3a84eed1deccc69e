"""Which rows are known to be anomalous."""

from typing import Any

import click

from anomaly_cli.commands.options.declaring import Decorator, bundle, option


def _label(label: str | None, anomaly_value: str | None, normal_value: str | None) -> Any:
    from anomaly_cli.tables.labels import Label

    if label is None and (anomaly_value, normal_value) != (None, None):
        raise click.UsageError("--anomaly-value and --normal-value need --label.")
    return None if label is None else Label(label, anomaly_value, normal_value)


def labels(*, required: bool, purpose: str) -> Decorator:
    return bundle(
        "label",
        _label,
        option(
            "--label", metavar="COL", required=required, help=f"{purpose}: 1, true or yes; 0, false or no."
        ),
        option("--anomaly-value", metavar="V", help="The label that means anomalous; any other is normal."),
        option("--normal-value", metavar="V", help="The label that means normal; any other is anomalous."),
    )
