import numpy as np
import pytest

from anomaly_cli.core.tuning.incident_metrics import SLACK, IncidentFeedback, Matches
from anomaly_cli.core.tuning.thresholds import Goal


@pytest.mark.parametrize("seed", range(20))
def test_matches_are_those_of_comparing_every_pair(seed):
    random = np.random.default_rng(seed)
    instants, anomalous = np.cumsum(random.uniform(1, 9, 300)), np.zeros(300, bool)
    events = np.sort(random.choice(150, (seed % 5 * 2), replace=False) * 2).reshape(-1, 2)
    incidents = np.sort(random.choice(300, seed // 3 * 2, replace=False)).reshape(-1, 2)
    for first, last in events:
        anomalous[first : last + 1] = True

    def meet(event, incident):
        return incident[0] <= event[1] + SLACK and incident[1] >= event[0] - SLACK

    found = Matches.of(instants, anomalous, incidents)
    assert found.events == len(events)
    assert found.false_incidents == sum(not any(meet(event, each) for event in events) for each in incidents)
    assert found.delays == [
        max(min(opened) - instants[event[0]], 0)
        for event in events
        if (opened := [instants[each[0]] for each in incidents if meet(event, each)])
    ]
    assert found.covered_rows == sum((~anomalous[first : last + 1]).sum() for first, last in incidents)


def test_the_goal_picks_the_sensitivity_and_an_endless_incident_does_not_win():
    outcomes = {0.25: (2, 0, 0), 0.5: (7, 1, 5), 0.7: (7, 1, 9), 1: (9, 8, 60), 2: (10, 0, 990)}
    matches = {
        level: {"": Matches(10, false, [0.0] * caught, 1000, covered)}
        for level, (caught, false, covered) in outcomes.items()
    }
    goals = {Goal(): 0.7, Goal(beta=5): 1, Goal(min_precision=0.95): 0.25, Goal(min_recall=0.9): 1}
    assert {goal: IncidentFeedback(matches, goal).best([""], 1) for goal in goals} == goals
