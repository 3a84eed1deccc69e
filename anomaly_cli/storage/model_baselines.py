"""A model's detectors in its file: the pooled baseline, those of the groups, and the forest."""

from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.model import Model
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.labels.classifier import Classifier
from anomaly_cli.core.tabular.model import TableModel
from anomaly_cli.core.tabular.shared_baseline import SharedBaseline

Arrays = dict[str, Floats]


def baseline_parts(model: Model) -> tuple[dict[str, Any], Arrays]:
    """The metadata and the arrays."""
    metadata: dict[str, Any] = {"kernel": None, "groups": [], "shared_groups": []}
    if (pooled := model.facts().baseline) is None:
        return metadata, {}
    parts = pooled.parts()
    metadata |= {name: part for name, part in parts.items() if isinstance(part, str)}
    metadata["fitted_by_format_1"] = bool(pooled.calibration and pooled.calibration.stepped)
    arrays = _arrays("", parts)
    if isinstance(model, TableModel):
        metadata["groups"] = list(model.groups)
        arrays |= _packed([_arrays("groups.", baseline.parts()) for baseline in model.groups.values()])
        if model.shared:
            metadata["shared_groups"] = model.shared.names
            arrays |= _arrays("shared.", model.shared.parts())
        if model.classifier:
            arrays |= _arrays("classifier.", model.classifier.parts())
    return metadata, arrays


def _arrays(prefix: str, parts: dict[str, Any]) -> Arrays:
    return {
        prefix + name: np.asarray(part, float) for name, part in parts.items() if not isinstance(part, str)
    }


def _packed(groups: list[Arrays]) -> Arrays:
    """One entry for each name, not for each group: opening thousands of entries takes seconds."""
    arrays: dict[str, Any] = {}
    for name in groups[0] if groups else ():
        arrays[name] = np.concatenate([group[name].ravel() for group in groups])
        arrays[f"{name}.shapes"] = np.array([group[name].shape for group in groups], int)
    return arrays


def read_baseline(stored: Stored, columns: Columns) -> Baseline:
    baseline = Baseline.load(stored, columns.sides)
    described = [value for value in baseline.describe().parameters.values() if not isinstance(value, str)]
    require(all(np.isfinite(value).all() for value in described), "size of the numbers")
    return baseline


def read_table_model(metadata: dict[str, Any], arrays: Arrays, common: dict[str, Any]) -> TableModel:
    """`common` has the fields that every model has."""
    columns, stored = common["columns"], Stored(arrays | metadata)
    pooled = read_baseline(stored, columns)
    names = stored.texts("groups")
    packed = _under("groups.", arrays)
    parts = {part: _unpacked(packed, part, len(names)) for part in packed.keys() & pooled.parts()}
    groups = {}
    for at, name in enumerate(names):
        own = {part: pieces[at] for part, pieces in parts.items()}
        groups[name] = Baseline.load(Stored(own | metadata), columns.sides)

    shared = classifier = None
    if members := stored.texts("shared_groups"):
        shared = SharedBaseline.load(Stored(_under("shared.", arrays) | metadata), members, columns.sides)
    if forest := _under("classifier.", arrays):
        require(pooled.calibration, "calibration")
        classifier = Classifier.load(Stored(forest), len(columns.owners))
    return TableModel(**common, pooled=pooled, groups=groups, shared=shared, classifier=classifier)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _unpacked(arrays: Arrays, name: str, groups: int) -> list[Floats]:
    shapes: Any = arrays[f"{name}.shapes"]
    require(len(shapes) == groups, name)
    pieces = np.split(arrays[name], shapes.prod(axis=1).cumsum()[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes.tolist(), strict=True)]
