"""The life of an incident: it opens, may worsen, is ongoing, and closes.

A column that turns abnormal becomes a pending symptom. It fires once it has lasted, is not muted, and is
either severe enough or shared by several groups. The first symptom of a group to fire opens an incident, and
a later one worsens it. The incident closes when all of them are over.
"""

from collections.abc import Iterator

from anomaly_cli.core.alerts.events import Event, cause_of
from anomaly_cli.core.alerts.incidents.policy import FEWEST_ROWS_A_DAY, SEVERAL, Policy
from anomaly_cli.core.alerts.incidents.readings import Row
from anomaly_cli.core.alerts.incidents.spikes import Spikes
from anomaly_cli.core.alerts.incidents.state import Incident, State, Trouble
from anomaly_cli.core.alerts.incidents.symptom import Phase, Symptom
from anomaly_cli.core.alerts.rules import Rules
from anomaly_cli.core.times import DAY


class Life:
    def __init__(self, state: State, policy: Policy, spikes: Spikes, rules: Rules, lasting: float) -> None:
        self.state, self.policy, self.spikes = state, policy, spikes
        self.rules, self.lasting = rules, lasting

    def step(self, trouble: Trouble, row: Row) -> Iterator[Event]:
        """Every transition, in the order in which they happen."""
        # Durations are measured up to `now`, which one misdated row cannot carry far.
        now = min(row.time, trouble.time + SEVERAL * self.policy.step)
        for column in row.alarming():
            if column not in trouble.symptoms:
                trouble.symptoms[column] = Symptom(cycle=row.cycle(column))
        for column, symptom in trouble.symptoms.items():
            symptom.follow(row, column, self.policy)
        if trouble.incident:
            self._extend(trouble, trouble.incident, row)

        ready = self._ready(trouble, row, now)
        due = []
        for column, symptom in ready.items():
            peers = self._peers(trouble, symptom, row)
            for peer in peers:
                yield from self._open_peer(peer, column, row)
            if peers or not symptom.is_slight(self.policy, self.spikes.bar(trouble.group, column)):
                due.append(symptom)

        if not trouble.incident:
            if due:
                yield _open(trouble, list(ready.values()), row)
        elif news := self._news(trouble, trouble.incident, due):
            yield _worsen(trouble, trouble.incident, news, list(ready.values()), row)
        self._retire_symptoms(trouble, row)

        if incident := trouble.incident:
            if not trouble.firing and incident.calm >= self.policy.calm_rows:
                yield _close(trouble, incident, row)
            elif now - incident.reminded >= DAY and incident.rows_since_reminder >= FEWEST_ROWS_A_DAY:
                incident.reminded, incident.rows_since_reminder = now, 0
                yield trouble.event("ongoing", row.number, row.time)
        trouble.time = row.time

    def _extend(self, trouble: Trouble, incident: Incident, row: Row) -> None:
        incident.rows_since_page += 1
        incident.rows_since_reminder += 1
        incident.reminded = min(incident.reminded, max(row.time, trouble.time))  # it may have been misdated
        incident.calm += 1
        if any(each.is_abnormal for each in trouble.firing) or row.holds_besides(trouble.symptoms):
            incident.calm = 0
            incident.rows += 1
            incident.end = max(incident.start, row.time)
            incident.peak_score = max(incident.peak_score, row.score)

    def _ready(self, trouble: Trouble, row: Row, now: float) -> dict[str, Symptom]:
        """The symptoms that are untold or worse, and that neither --for nor a mute holds back."""
        ready = {}
        for column, symptom in trouble.symptoms.items():
            is_pending = symptom.phase is Phase.PENDING
            if not symptom.is_alarming or not (is_pending or symptom.is_worse):
                continue
            rule = self.rules.of(trouble.group, column)
            lasting = self.lasting if rule.lasting is None else rule.lasting
            if not row.is_muted(rule) and (not is_pending or symptom.has_lasted(lasting, now, self.policy)):
                ready[column] = symptom
        return ready

    def _peers(self, trouble: Trouble, symptom: Symptom, row: Row) -> list[str]:
        """The groups, this one too, that have had the same symptom within a few steps. None, if too few."""
        if self.policy.bar == 1 or symptom.phase is not Phase.PENDING:
            return []
        assert symptom.reason
        cause = cause_of(symptom.reason, trouble.group, self.spikes.columns)
        alarms = self.state.alarms.get(cause, {}) | {trouble.group: row.time}
        window = SEVERAL * self.policy.step
        alarms = {group: time for group, time in alarms.items() if abs(row.time - time) <= window}
        self.state.alarms[cause] = alarms
        return list(alarms) if len(alarms) >= self.policy.quorum else []

    def _open_peer(self, group: str, column: str, row: Row) -> Iterator[Event]:
        """It was too slight when it was alone."""
        trouble = self.state.troubles.get(group)
        if trouble and not trouble.incident and group != row.group:
            symptom = trouble.symptoms.get(column)
            if symptom and symptom.reason and symptom.phase is Phase.PENDING:
                yield _open(trouble, [symptom], row)

    def _news(self, trouble: Trouble, incident: Incident, due: list[Symptom]) -> list[Symptom]:
        """Those that are worth another page. A fault takes a few rows to show in full, which is no news."""
        is_onset = incident.rows_since_page <= SEVERAL
        is_recent = incident.rows_since_page <= self.policy.calm_rows
        news = []
        for symptom in due:
            if symptom.limit > symptom.told_limit:
                news.append(symptom)
            elif symptom.phase is Phase.PENDING:
                if not is_recent or symptom.severity > SEVERAL:
                    news.append(symptom)
            elif not is_onset or symptom.size > SEVERAL**2 * symptom.told_size:
                news.append(symptom)
        if incident.rows_since_page == SEVERAL and not news:
            for symptom in trouble.firing:
                symptom.tell()
        return news

    def _retire_symptoms(self, trouble: Trouble, row: Row) -> None:
        for column, symptom in list(trouble.symptoms.items()):
            if not symptom.is_over(self.policy):
                continue
            del trouble.symptoms[column]
            if trouble.incident and symptom.phase is Phase.FIRING:
                earlier = trouble.incident.past.get(column, symptom)
                trouble.incident.past[column] = max(earlier, symptom, key=lambda each: each.peak)
                trouble.incident.has_changed |= symptom.has_changed
            course = symptom.course
            if not course.is_displaced and course.level_has_followed(row.cell(column)):
                # It is back before the detector's level is, so its reference is still needed.
                trouble.symptoms[column] = Symptom(course=course.renewed(), cycle=symptom.cycle)


def _open(trouble: Trouble, symptoms: list[Symptom], row: Row) -> Event:
    start = min(symptom.began for symptom in symptoms)
    end = max(start, row.time if trouble.group == row.group else trouble.time)
    rows = max(symptom.rows for symptom in symptoms)
    peak_score = max(symptom.peak_score for symptom in symptoms)
    trouble.incident = Incident(start, end, reminded=row.time, rows=rows, peak_score=peak_score)
    for symptom in symptoms:
        symptom.tell()
    return trouble.event("opened", row.number, row.time)


def _worsen(
    trouble: Trouble, incident: Incident, news: list[Symptom], others: list[Symptom], row: Row
) -> Event:
    incident.rows_since_page = 0
    for symptom in [*others, *trouble.firing]:
        symptom.tell()
    return trouble.event("worsened", row.number, row.time, about=news)


def _close(trouble: Trouble, incident: Incident, row: Row) -> Event:
    event = trouble.event("new_normal" if incident.has_changed else "recovered", row.number, row.time)
    trouble.incident = None
    return event
