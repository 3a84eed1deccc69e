import math
from pathlib import Path

import numpy as np
import pytest
from made_forecasts import DAY, Fleet, columns_of, story

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.output.reasons import sentence
from anomaly_cli.storage import rules_file

EVERY_KEY = """
[[rule]]
match = { host = "h*", column = "disk" }
direction = "high"
min_change = "5%"
above = 95
below = 1.5
for = "15m"
silent_after = "never"
mute = [[2026-03-01T02:00:00, 2026-03-01T04:00:00]]
"""
LIMIT = '[[rule]]\nmatch = { column = "disk" }\nabove = 95'


def test_later_rules_override_earlier_ones_key_by_key():
    rules = Fleet().rules(EVERY_KEY + '[[rule]]\nmatch = { host = "h1" }\nmin_change = 2\nabove = inf')
    first, second = rules.of("h0", "disk"), rules.of("h1", "disk")
    assert (first.min_share, first.min_change, first.above, first.lasting) == (0.05, 0, 95, 900)
    assert (second.min_share, second.min_change, second.above, second.lasting) == (0, 2, math.inf, 900)
    assert first.silent_after == math.inf and rules.of("h0", None).silent_after is None
    assert rules.unmatched(["h0"]) == ["rule 2 matches no group and column of the model."]


@pytest.mark.parametrize("key", ["metric", "column"])
def test_the_long_form(key):
    Path("r.toml").write_text(f'[[rule]]\nmatch = {{ {key} = "latency*" }}\ndirection = "high"')
    rules = rules_file.load("r.toml", Columns(["value"], ["host", "metric", "value"], by="host,metric"))
    assert [rules.of(group, "value").direction for group in ("a,latency_ms", "a,cpu")] == ["high", "both"]


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ('direction = "high"', [100, 300]),
        ('direction = "low"', [200]),
        ("min_change = 20", [300]),
        ('min_change = "50%"', [300]),
        ('match = { column = "disk" }\nmin_change = 1000', [100, 200, 300]),
        ("mute = [[2026-03-02T08:00:00, 2026-03-02T17:00:00]]", [300]),
        ("mute = [[2026-03-02T17:00:00+01:00, 2026-03-02T18:00:00+01:00]]", [100, 300]),
        ("mute = [[2026-03-03, 2026-03-04]]", [100, 200]),
        ('for = "10m"', []),
    ],
)
def test_what_a_rule_holds_back(rule, told):
    fleet = Fleet()
    fleet[0]["cpu"][[100, 200, 300]] = 50, 30, 70
    assert [event.row for event in fleet.events(f"[[rule]]\n{rule}") if not event.outcome] == told


def test_what_is_still_wrong_when_a_mute_ends_opens_then():
    fleet = Fleet()
    fleet[0]["cpu"][100:] += 200  # by then the detector's level has long followed
    fleet[0]["disk"][100 : 3 * DAY - 1] += 200
    opened, *_ = fleet.events("[[rule]]\nmute = [[2026-03-02, 2026-03-05]]")
    assert (opened.row, fleet.tick(opened.start), columns_of(opened)) == (3 * DAY, 100, ["cpu"])


def test_a_limit_never_becomes_normal():
    fleet = Fleet()
    fleet[0]["disk"][100 : 5 * DAY] += 50
    events = fleet.events(LIMIT)
    assert story(events) == ["opened", "recovered"] and fleet.tick(events[-1].end) == 5 * DAY - 1
    assert {event.kind for event in events} == {"limit"}
    assert sentence(events[0].reasons).endswith("(limit 95)")


@pytest.mark.parametrize(("a_day", "warning_days"), [(2.5, 2.2), (10, 2.2), (60, 0.3)])
def test_a_limit_is_told_before_it_is_reached(a_day, warning_days):
    fleet = Fleet(days=21)
    fleet[0]["disk"] += np.clip((np.arange(fleet.rows) - 100) * a_day / DAY, 0, 50)
    reached = 100 + 45 / a_day * DAY
    events = fleet.events(LIMIT)
    near, past = (event for event in events if event.kind == "limit" and event.event != "ongoing")
    assert warning_days < (reached - near.row) / DAY < 4
    assert "at this pace" in sentence(near.reasons) and past.reasons[0].value > 95
    assert not any(event.outcome for event in events if event.row > near.row)


def test_neither_a_daily_swing_nor_a_step_is_on_its_way_to_a_limit():
    fleet = Fleet(days=10)
    swing = 30 * np.sin(np.arange(fleet.rows) * 2 * np.pi / DAY)
    fleet[0]["disk"][5 * DAY :] += 10
    forecasts = fleet.forecasts()
    for name in ("values", "observed", "expected", "baseline", "low", "high"):
        forecasts.__dict__[name] = getattr(forecasts, name) + swing[:, None]
    fleet.forecasts = lambda: forecasts
    assert {event.kind for event in fleet.events(LIMIT)} == {"spike", "shift"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]]\n[[rule]]\nabvoe = 1", "rule 2: unknown key 'abvoe'"),
        ('[[rule]]\nmatch = { hots = "a" }', "rule 1: unknown key 'hots' in `match`"),
        ("[rule]\nabove = 1", "double brackets"),
        ("above = 1", "unknown key 'above'"),
        ("[[rule]]\nabove = nan", "`above` must be a number"),
        ("[[rule]]\nabove = 1\nbelow = 2", "every value"),
        ("[[rule]]\nfor = 15", "`for` must be a duration"),
        ("[[rule]]\nmute = [2026-03-01T02:00:00, 2026-03-01T04:00:00]", "pairs of times"),
        ("[[rule]]\nmute = [[2026-03-01T04:00:00, 2026-03-01T02:00:00]]", "not after its start"),
        ("[[rule]]\nabove 1", "not valid TOML"),
    ],
)
def test_a_bad_file_names_its_fault(text, message):
    with pytest.raises(UserError, match=message):
        Fleet().rules(text)


def test_no_file_is_taken_for_a_bug(random):
    fleet = Fleet(days=1)
    values = ["1", "-0.0", "1e400", "nan", "-inf", "9" * 400, "true", '""', '"0s"', '"[a"', '"5%"', '"never"']
    values += [
        "[]",
        "[[]]",
        "{}",
        "{ host = 1 }",
        "02:00:00",
        "[[0001-01-01T00:00:00+23:59, 9999-12-31T23:59:59Z]]",
    ]
    loaded = 0
    for trial in range(400):
        lines = EVERY_KEY.strip().split("\n")
        at = random.integers(len(lines))
        lines[at] = f"{lines[at].split(' = ')[0]} = {random.choice(values)}"
        content = bytearray("\n".join(lines).encode() if trial % 2 else EVERY_KEY.encode())
        if trial % 2 == 0:
            content[random.integers(len(content))] = random.integers(256)
        Path("r.toml").write_bytes(content)
        try:
            rules = rules_file.load("r.toml", fleet.columns)
        except UserError as error:
            assert "r.toml" in str(error)
            continue
        loaded += 1
        assert rules.of("h0", "disk").muted(fleet.instants, fleet.instants).shape == (DAY,)
    assert 10 < loaded < 200
