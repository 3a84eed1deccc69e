"""Results as Markdown, ready for the docs."""


def print_row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_table(titles, rows):
    """`rows` may be a generator: each is printed as soon as it is measured."""
    for cells in (titles, ["---"] * len(titles)):
        print_row(cells)
    for cells in rows:
        print_row(cells)
    print()
