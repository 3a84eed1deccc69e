"""What `--plot` and `--report` keep of a block of scored rows."""

import zlib

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask, highest
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.tabular.fitting.sample import Sample
from anomaly_cli.jobs.stages.scoring import ScoredRows
from anomaly_cli.output.findings import ODD_ROWS, Findings, OddRow, Trace, empty_sample, span_of
from anomaly_cli.tables.rows import Rows

WORST_MISTAKES = 10


def findings(judged: ScoredRows) -> Findings:
    rows, scores = judged.rows, judged.scores
    scored, flagged = ~np.isnan(scores), judged.model.flags(scores)
    clock = rows.times.clock if rows.times else np.full(len(scores), np.nan)
    groups, normal = rows.groups or Groups.single(len(scores)), scored & ~flagged
    seed = zlib.crc32(ascii(rows.block.name).encode()), *rows.block.lines[:1].tolist()
    keys = np.random.default_rng(seed).random(len(scores))

    def sample(chosen: Mask, by: Groups | None = None) -> Sample:
        kept = empty_sample(rows.values.shape[1])
        kept.add(keys[chosen], rows.values[chosen], by and by[chosen])
        return kept

    alarms = np.flatnonzero(flagged)
    return Findings(
        len(scores),
        judged.model.threshold.value,
        Trace(np.arange(1, len(scores) + 1, dtype=float), scores)[scored],
        None if np.isnan(clock[flagged]).any() else Trace(clock, scores)[scored & ~np.isnan(clock)],
        span_of(clock[scored]),
        sample(normal),
        sample(normal, groups),
        sample(flagged),
        {groups.names[code] for code in np.unique(groups.codes[scored])},
        unused(rows),
        _odd_rows(judged, alarms[highest(scores[alarms], ODD_ROWS)]),
    )


def unused(rows: Rows) -> list[str]:
    used = set(rows.positions.values())
    return [name for at, name in enumerate(rows.block.layout.names) if at not in used]


def mistakes(judged: ScoredRows) -> list[OddRow]:
    """The worst misses and the worst false alarms of a labelled block."""
    scores, anomalous, threshold = judged.scores, judged.rows.anomalous, judged.model.threshold.value
    missed = np.flatnonzero(anomalous & (scores <= threshold))
    false = np.flatnonzero(~anomalous & (scores > threshold))
    worst = missed[highest(-scores[missed], WORST_MISTAKES)], false[highest(scores[false], WORST_MISTAKES)]
    return _odd_rows(judged, np.concatenate(worst))


def _odd_rows(judged: ScoredRows, chosen: Ints) -> list[OddRow]:
    flagged, rows = chosen[judged.model.flags(judged.scores[chosen])], judged.rows.take(chosen)
    reasons = dict(zip(flagged.tolist(), judged.reasons(flagged), strict=True))
    return [
        OddRow(
            rows.block.take(np.array([at])),
            rows.positions,
            rows.values[at],
            rows.groups.names[rows.groups.codes[at]] if rows.groups else None,
            float(judged.scores[row]),
            reasons.get(row, []),
        )
        for at, row in enumerate(chosen.tolist())
    ]
