import click

from anomaly_cli.commands import options


@click.command(epilog="\b\nExample:\n  anomaly accept watch.state 3f9a1c07")
@click.argument("state", type=options.PATH)
@click.argument("incidents", metavar="INCIDENT...", nargs=-1, required=True)
@options.quiet
def accept(state: str, incidents: tuple[str, ...], quiet: bool) -> None:
    """Accept open incidents as the new normal.

    STATE is the file of `watch --state`, and `status` shows each INCIDENT's id. The next `watch` closes them,
    and tells of those columns again only if they get worse.
    """
    from anomaly_cli.jobs import status

    status.accept(state, incidents)
