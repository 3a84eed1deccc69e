import click

from anomaly_cli.commands import options


@click.command(epilog="\b\nExample:\n  anomaly inspect model.npz --json | jq .columns")
@options.model_argument
@options.as_json
@options.quiet
def inspect(model_path: str, as_json: bool, quiet: bool) -> None:
    """Show what a model has learnt."""
    from anomaly_cli.commands import notes
    from anomaly_cli.output import description
    from anomaly_cli.storage import model_file

    model = model_file.load(model_path)
    if as_json:
        notes.print_json(description.as_json(model))
        return
    from anomaly_cli.output import console

    ranges = console.facts([("column", "range in training"), *description.column_ranges(model)])
    console.show(console.STDOUT, console.facts(description.in_words(model, {})), "", ranges)
