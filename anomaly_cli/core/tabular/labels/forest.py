"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown and walked a layer at a time.

As in Cutler and Zhao (2001), a cut falls between two rows of different classes, so heavy tails do not
draw the cuts away from the bulk.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.stored import Stored, require

TREES = 100
MAX_DEPTH = 30
MAX_CANDIDATES = 32  # cuts tried at a node, which are otherwise 1.5 √inputs
# A node's share of anomalies is smoothed with so many rows at its parent's share (an m-estimate). Leaves
# of normal rows then still differ in how near they lie to anomalies, which a few labels need most.
SMOOTHING = 2
TILE_ROWS = 512  # the paths of so many rows stay in the cache
STRIDE = 4  # steps between two looks at which paths have ended: a look costs about as much as a step


@dataclass(frozen=True)
class Forest:
    """Nodes 0 to TREES − 1 are the roots. A row goes on to `child`, or to the next node if above the cut."""

    input: Ints
    cut: Floats
    child: Ints  # 0 at a leaf
    vote: Floats  # the square root of the node's share of anomalies, which steadies its variance

    @classmethod
    def load(cls, stored: Stored, inputs: int) -> "Forest":
        vote = stored.array("vote", -1)
        column, cut, child = (stored.array(name, len(vote)) for name in ("input", "cut", "child"))
        require(len(vote) >= TREES and ((vote >= 0) & (vote <= 1)).all(), "vote")
        require(((column >= 0) & (column < inputs)).all(), "input")
        require(((child >= 0) & (child < len(vote) - 1)).all(), "child")
        return cls(column.astype(int), cut, child.astype(int), vote)

    def parts(self) -> dict[str, Any]:
        return {"input": self.input, "cut": self.cut, "child": self.child, "vote": self.vote}

    def votes(self, rows: Floats) -> Floats:
        """Shape (rows, TREES)."""
        return np.concatenate([self._votes(tile) for tile in _tiles(rows)])

    def mean_votes(self, rows: Floats) -> Floats:
        return np.concatenate([self._votes(tile).mean(axis=1) for tile in _tiles(rows)])

    def contributions(self, rows: Floats) -> Floats:
        """How far the cuts on each input raised each row's mean vote."""
        return np.concatenate([self._contributions(tile) for tile in _tiles(rows)])

    def _votes(self, rows: Floats) -> Floats:
        starts, nodes = _roots(rows)
        paths, leaves = np.arange(len(nodes)), np.empty_like(nodes)
        for _ in range(0, MAX_DEPTH, STRIDE):
            for _ in range(STRIDE):
                nodes = self._step(rows, starts, nodes)
            leaves[paths] = nodes
            going_on = np.flatnonzero(self._is_inner.take(nodes))
            if not len(going_on):
                break
            paths, starts, nodes = paths.take(going_on), starts.take(going_on), nodes.take(going_on)
        return self.vote.take(leaves).reshape(len(rows), TREES)

    def _contributions(self, rows: Floats) -> Floats:
        starts, nodes = _roots(rows)
        total = np.zeros(rows.size)
        for _ in range(MAX_DEPTH):
            going_on = self._is_inner[nodes]
            starts, parents = starts[going_on], nodes[going_on]
            nodes = self._step(rows, starts, parents)
            np.add.at(total, starts + self.input[parents], self.vote[nodes] - self.vote[parents])
        return total.reshape(rows.shape) / TREES

    def _step(self, rows: Floats, starts: Ints, nodes: Ints) -> Ints:
        """The next node of each path, whose row begins at `starts` in the cells. A leaf leads to itself."""
        cuts, children = self._branches
        above = rows.take(starts + self.input.take(nodes)) > cuts.take(nodes)
        return np.asarray(children.take(nodes) + above)

    @cached_property
    def _is_inner(self) -> Mask:
        return self.child > 0

    @cached_property
    def _branches(self) -> tuple[Floats, Ints]:
        itself = np.arange(len(self.child))
        return np.where(self._is_inner, self.cut, np.inf), np.where(self._is_inner, self.child, itself)


def _tiles(rows: Floats) -> list[Floats]:
    return np.split(np.ascontiguousarray(rows), range(TILE_ROWS, len(rows), TILE_ROWS))


def _roots(rows: Floats) -> tuple[Ints, Ints]:
    """For the path of each row through each tree: where the row begins in the cells, and the tree's root."""
    starts = np.arange(len(rows)) * rows.shape[1]
    return starts.repeat(TREES), np.tile(np.arange(TREES), len(rows))


def grow(rows: Floats, anomalous: Mask, shown: Mask, random: np.random.Generator) -> Forest:
    """Tree t learns from the rows `shown[:, t]`, until its leaves are pure. Each must see some row."""
    # One entry for each row in each tree: the row, and its node within the layer that is being grown.
    members, nodes = np.divmod(random.permutation(np.flatnonzero(shown)), TREES)
    balance = np.array([1, (shown[~anomalous].sum() + 1) / shown[anomalous].sum()])
    layers, size, numbered = [], TREES, 0
    prior = np.full(TREES, shown[anomalous].sum() / shown.sum())
    for depth in range(MAX_DEPTH + 1):
        slots = 2 * nodes + anomalous[members]
        counts = np.bincount(slots, minlength=2 * size).reshape(size, 2)
        shares = (counts[:, 1] + SMOOTHING * prior) / (counts.sum(axis=1) + SMOOTHING)
        pairs = _one_of_each_class(members, slots, size, backwards=depth % 2 == 1)
        split = (counts.min(axis=1) > 0) & (depth < MAX_DEPTH)
        split[split] = (rows[pairs[split, 0]] != rows[pairs[split, 1]]).any(axis=1)

        going_on = split[nodes]
        members, nodes = members[going_on], (split.cumsum() - 1)[nodes[going_on]]
        column, cut, child = np.zeros(size, int), np.zeros(size), np.zeros(size, int)
        layers.append((column, cut, child, np.sqrt(shares)))
        if not split.any():
            break
        candidates = _candidates(rows, pairs[split], random)
        columns, cuts = _best(candidates, rows, members, nodes, anomalous[members], counts[split], balance)
        numbered += size
        size, prior = 2 * len(cuts), shares[split].repeat(2)
        column[split], cut[split], child[split] = columns, cuts, numbered + np.arange(0, size, 2)
        nodes = 2 * nodes + (rows[members, columns[nodes]] > cuts[nodes])
    return Forest(*map(np.concatenate, zip(*layers, strict=True)))


def _one_of_each_class(members: Ints, slots: Ints, nodes: int, *, backwards: bool) -> Ints:
    """Shape (nodes, 2). The last one written stays, so going `backwards` picks another."""
    pairs = np.zeros((nodes, 2), int)
    order = slice(None, None, -1 if backwards else 1)
    pairs.flat[slots[order]] = members[order]
    return pairs


def _candidates(rows: Floats, pairs: Ints, random: np.random.Generator) -> tuple[Ints, Floats]:
    """For each pair, random inputs in which it differs, and cuts between its two rows."""
    one, other = rows[pairs[:, 0]], rows[pairs[:, 1]]
    number = min(int(np.ceil(1.5 * np.sqrt(rows.shape[1]))), rows.shape[1], MAX_CANDIDATES)
    keys = random.random(one.shape, np.float32) + (one == other)
    columns = keys.argpartition(number - 1, axis=1)[:, :number]
    one, other = np.take_along_axis(one, columns, 1), np.take_along_axis(other, columns, 1)
    return columns, one + (other - one) * random.random(columns.shape)


def _best(
    candidates: tuple[Ints, Floats],
    rows: Floats,
    members: Ints,
    nodes: Ints,
    anomalous: Mask,
    counts: Ints,
    balance: Floats,
) -> tuple[Ints, Floats]:
    """Each node's candidate of least Gini impurity, with the two classes weighted by `balance`."""
    columns, cuts = candidates
    cells, starts, slots = rows.ravel(), members * rows.shape[1], 2 * nodes + anomalous
    impurities = []
    for column, cut in zip(columns.T.copy(), cuts.T.copy(), strict=True):
        above = np.bincount(slots, cells[starts + column[nodes]] > cut[nodes], counts.size).reshape(-1, 2)
        normal, odd = (np.array([above, counts - above]) * balance).transpose(2, 0, 1)
        impurities.append((normal * odd / np.maximum(normal + odd, 1e-9)).sum(axis=0))
    best = np.arange(len(counts)), np.argmin(impurities, axis=0)
    return columns[best], cuts[best]
