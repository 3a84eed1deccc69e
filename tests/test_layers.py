"""Imports point down the layers, and never round in a circle."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

LAYERS = ["__main__", "cli", "api", "commands", "jobs", "output", "storage", "tables", "core", "__version__"]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


IMPORTS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): set(imported_by(path))
    for path in (ROOT / "anomaly_cli").rglob("*.py")
}


def depth(module):
    layer = module.split(".")[1]
    return 0 if layer == "__init__" else LAYERS.index(layer)


def test_imports_point_down():
    upward = [
        (module, name)
        for module, names in IMPORTS.items()
        for name in names
        if name.startswith("anomaly_cli.") and depth(name) < depth(module)
    ]
    assert not upward


def test_no_modules_import_each_other():
    order = list(TopologicalSorter(IMPORTS).static_order())  # raises on a cycle
    assert order.index("anomaly_cli.jobs.stages.cluster") < order.index("anomaly_cli.jobs.stages.runner")


def test_the_core_knows_only_arrays():
    core = [names for module, names in IMPORTS.items() if module.startswith("anomaly_cli.core.")]
    libraries = {name.split(".")[0] for names in core for name in names}
    assert "numpy" in libraries and not libraries & {"click", "rich", "pandas", "pyarrow", "matplotlib"}
