"""The findings on clicks: `automation` for any client, and `account_takeover` for a user."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector
from tocsin.detectors.clicks import alarms, fold
from tocsin.detectors.clicks.conduct import CONDUCT
from tocsin.detectors.clicks.crowd import crowd_of
from tocsin.detectors.clicks.habits import CONTEXT, KINDS
from tocsin.detectors.clicks.profile import PROFILE, VISIT
from tocsin.detectors.contract import Decision, Driver, Observation, Scores
from tocsin.detectors.entities import Entities, Located
from tocsin.detectors.evidence import cite
from tocsin.detectors.subjects import source_keys, source_name
from tocsin.detectors.wording import about, counted
from tocsin.events import Batch, Click, Row, Rows, to_clicks
from tocsin.events.rows import address_text, to_datetime
from tocsin.findings import Evidence, Finding, Phase, Reason, Severity, finding_id
from tocsin.methods.hmm import Hmm, viterbi
from tocsin.methods.pivot_logit import against_pivot
from tocsin.methods.population import NOBODY, Population

CLASSES = ("owner", "takeover", "automation")
OWNER, TAKEOVER, AUTOMATION = range(len(CLASSES))
VISITS = np.dtype([("visits", VISIT, (fold.OPEN_VISITS,))])

_LEVELS = {alarms.ODD: Severity.LOW, alarms.STRANGE: Severity.MEDIUM, alarms.DAMAGING: Severity.HIGH}
# Severity, technique, what it seems to be doing, and the count that shows it.
_KINDS = {
    alarms.CRAWLING: (Severity.INFO, "T1594", "is a declared crawler", "items", "different page"),
    alarms.PROBING: (Severity.LOW, "T1595.003", "probes for pages that do not exist", "items", "different page"),
    alarms.SCRAPING: (Severity.MEDIUM, "T1119", "seems to be scraping", "items", "different page"),
    alarms.FARMING: (Severity.MEDIUM, "T1496", "seems to be farming plays", "plays", "play"),
    alarms.CHECKING: (Severity.MEDIUM, "T1110.004", "seems to be checking credentials", "attempts", "login attempt"),
}


class _Judged(NamedTuple):
    name: str
    scores: NDArray[np.float32]
    flagged: NDArray[np.bool_]
    findings: list[tuple[int, Finding]]
    """Each after the position of its click."""


def blank_features(count: int) -> Rows:
    return np.full((count, fold.FEATURES.itemsize // 4), np.nan, np.float32).view(fold.FEATURES).reshape(count)


class SourceDetector(TableDetector):
    """Blind to a script that spreads itself over many addresses, or that pauses and strays as people do."""

    subject = "ip"

    def __init__(self, settings: Settings, capacity: int, *more: np.dtype[np.void]) -> None:
        entities = Entities(capacity, fold.VERSION, CONDUCT, alarms.COOLDOWNS, *more)
        super().__init__(entities, settings.clicks.idle_seconds if more else settings.state.idle_seconds)
        self._conducts, self._cooldowns = entities.parts[:2]
        self._settings, rule = settings.clicks, settings.clicks.automation
        least = rule.least_items, rule.least_attempts, rule.least_plays
        self._limits = alarms.AutomationLimits(
            rule.threshold if rule.enabled else np.inf, *least, rule.cooldown_seconds
        )
        self._judges = [self._judge_conduct]

    def _keys(self, clicks: Rows) -> NDArray[np.uint64]:
        return source_keys(clicks)

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        clicks, features = batch.events, blank_features(len(batch))
        located = self._entities.locate(self._keys(clicks), clicks["time"])
        fold.observe_conduct(clicks, *located[:2], self._conducts, float(self._settings.visit_seconds), features)
        return Observation(features, located.evicted, located.late, (located, population))

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        decisions = [judge(batch, observation, scores) for judge in self._judges]
        findings = sorted((pair for one in decisions for pair in one.findings), key=lambda pair: pair[0])
        flagged = np.any([one.flagged for one in decisions], axis=0)
        values = {one.name: one.scores for one in decisions} if scores else {}
        return Decision([finding for _, finding in findings], flagged, values)

    def _judge_conduct(self, batch: Batch, observation: Observation, scores: Scores | None) -> _Judged:
        located, features, outcomes = observation.notes[0], observation.features, np.zeros(len(batch), alarms.OUTCOME)
        values = _scores(scores, AUTOMATION, len(batch))
        alarms.judge_conduct(batch.events, located[:2], features, values, self._limits, self._cooldowns, outcomes)
        findings = []
        if scores and len(fired := outcomes["is_fired"].nonzero()[0]):
            drivers = scores.explain(features.take(fired), AUTOMATION)
            for at, cited, ip, own in zip(
                fired.tolist(), _cite(batch[fired]), batch.events["ip"][fired], drivers, strict=True
            ):
                reasons = _reasons(own, float(values[at]), self._limits.threshold)
                entities = _entities(cited.event.user if self.subject == "user" else None, ip)
                kind = int(outcomes["kind"][at])
                findings.append((at, self._automation(kind, features[at], cited, entities, reasons, scores.model)))
        return _Judged("automation", values, outcomes["kind"] > alarms.CRAWLING, findings)

    def _automation(
        self, kind: int, seen: Row, cited: Evidence, entities: dict[str, str], reasons: list[Reason], model: str
    ) -> Finding:
        (severity, technique, doing, count, noun), name = _KINDS[kind], entities[self.subject]
        if self.subject == "ip":
            cited.event.user = None  # What a refused client gave as its name is often a password.
        return Finding(
            id=finding_id("automation", f"{name} {kind}", cited.event),
            time=cited.event.time,
            stream=Click.stream,
            rule="automation",
            severity=severity,
            confidence=round(0.9 * reasons[-1].observed, 2),
            entities=entities,
            subject=self.subject,
            summary=f"{name} {doing}: {counted(float(seen[count]), noun)} in {about(max(float(seen['seconds']), 1))}.",
            reasons=reasons,
            evidence=[cited],
            technique=technique,
            model=model,
        )


class UserDetector(SourceDetector):
    """Blind to an intruder who does what the owner does, and slow to see one who joins a long visit."""

    subject = "user"

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(settings, min(capacity, settings.clicks.max_profiles), alarms.STORIES, PROFILE, VISITS)
        self._stories, self._profiles, self._visits = self._entities.parts[2:]
        self._judges.insert(0, self._judge_visits)

    def _keys(self, clicks: Rows) -> NDArray[np.uint64]:
        return clicks["user"]

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        observation = super().observe(batch, population)
        state = self._profiles, self._visits
        self._fold(batch.events, observation.notes[0], state, population, observation.features)
        return observation

    def rehearse(
        self, user: NDArray[np.uint64], clicks: Rows, visits: NDArray[np.int64], population: Population
    ) -> Rows:
        """The features that each of these visits would have if it were the user's next. No state changes.

        Visits are numbered from 0. The user must have been seen.
        """
        count, slot = int(visits.max()) + 1, self._entities.locate(user[None], np.zeros(1), 0).slots[0]
        copies = np.append(np.full(count, slot), -1)
        features, located = blank_features(len(clicks)), Located(visits, np.zeros(len(clicks), bool), 0, 0)
        conducts, idle_seconds = np.zeros(count + 1, CONDUCT), float(self._settings.visit_seconds)
        fold.observe_conduct(clicks, *located[:2], conducts, idle_seconds, features)
        self._fold(clicks, located, (self._profiles.take(copies), self._visits.take(copies)), population, features)
        return features

    def _fold(self, clicks: Rows, at: Located, state: tuple[Rows, Rows], population: Population, out: Rows) -> None:
        limits = float(self._settings.visit_seconds), self._settings.account_takeover.learning_visits
        fold.observe_habits(clicks, at.slots, at.fresh, state, crowd_of(population), limits, out)

    def _judge_visits(self, batch: Batch, observation: Observation, scores: Scores | None) -> _Judged:
        (located, population), features, rule = observation.notes, observation.features, self._settings.account_takeover
        values = np.where(np.isnan(features["new_share"]), np.float32(np.nan), _scores(scores, TAKEOVER, len(batch)))
        odd, strange = np.inf, np.inf
        if scores and rule.enabled:
            odd, strange = rule.odd_threshold or scores.least_threshold, rule.threshold or scores.threshold
        limits = alarms.TakeoverLimits(min(odd, strange), strange, rule.least_clicks, rule.least_clicks_if_sensitive)
        out = outcomes, stories = np.zeros(len(batch), alarms.OUTCOME), np.empty(len(batch), alarms.STORY)
        alarms.judge_visits(batch.events, batch.texts, located[:2], features, values, limits, self._stories, out)
        findings = []
        if scores and len(raised := outcomes["is_raised"].nonzero()[0]):
            drivers, hmm = scores.explain(features.take(raised), TAKEOVER), crowd_of(population).hmm
            for at, cited, own in zip(raised.tolist(), _cite(batch[raised]), drivers, strict=True):
                reasons = _reasons(own, float(values[at]), limits.odd)
                finding = _takeover(batch, at, cited, stories[at], features[at], reasons, hmm, scores.model)
                findings.append((at, finding))
        return _Judged("takeover", values, outcomes["level"] >= alarms.STRANGE, findings)


def _scores(scores: Scores | None, against: int, count: int) -> NDArray[np.float32]:
    if scores is None or scores.probabilities is None:
        return np.full(count, np.nan, np.float32)
    return against_pivot(scores.probabilities, against)


def _cite(batch: Batch) -> list[Evidence]:
    return cite(to_clicks(batch), batch)


def _entities(user: object, ip: NDArray[np.uint64]) -> dict[str, str]:
    return ({"user": str(user)} if user else {}) | ({"ip": source_name(*ip.tolist())} if ip.any() else {})


def _reasons(drivers: list[Driver], score: float, threshold: float) -> list[Reason]:
    return [
        *(Reason(fold.DESCRIPTIONS[name], observed, usual) for name, observed, usual in drivers if name not in CONTEXT),
        Reason("model score", round(score, 6), (0, round(threshold - 1e-4, 4))),
    ]


def _recalled(trace: Row, user: object, batch: Batch) -> Evidence:
    ip, action = trace["ip"].tolist(), trace["action"].tobytes().rstrip(b"\0").decode(errors="ignore")
    address = address_text(*ip) if any(ip) else None
    click = Click(to_datetime(trace["time"]), action, str(user), address, status=int(trace["status"]) or None)
    return Evidence(click, batch.sources[int(trace["source"])].origin(int(trace["offset"]), int(trace["index"])))


def timeline(story: Row, clicks: int, hmm: Hmm) -> tuple[Phase, ...]:
    """The visit's last clicks, by their likeliest hidden states. A state is named for what it mostly emits."""
    steps = np.arange(max(clicks - alarms.STEPS, 0), clicks) % alarms.STEPS
    names = hmm.emissions.reshape(len(hmm.start), len(KINDS), -1).sum(axis=2).argmax(axis=1)
    path = names[viterbi(hmm, story["symbols"][steps].tolist())].tolist()
    times = (story["first"]["time"] + story["seconds"][steps].astype(float).round(3)).tolist()
    phases = ((kind, list(own)) for kind, own in groupby(zip(path, times, strict=True), lambda step: step[0]))
    return tuple(Phase(KINDS[kind], to_datetime(max(own[0][1], 0)), len(own)) for kind, own in phases)


def _takeover(
    batch: Batch, at: int, cited: Evidence, story: Row, seen: Row, reasons: list[Reason], hmm: Hmm, model: str
) -> Finding:
    user, clicks = cited.event.user, int(seen["clicks"])
    earlier = [_recalled(story[name], user, batch) for name in ("first", "sensitive") if story[name]["time"]]
    did = f", and it reached {earlier[-1].event.action}" if story["sensitive"]["time"] else ""
    new, distinct = round(float(seen["new_share"] * seen["distinct"])), float(seen["distinct"])
    entities = _entities(user, batch.events["ip"][at])
    whence = f" from {entities['ip']}" if "ip" in entities else ""
    return Finding(
        id=finding_id("account_takeover", f"{user} {clicks}", cited.event),
        time=cited.event.time,
        stream=Click.stream,
        rule="account_takeover",
        severity=_LEVELS[int(story["level"])],
        confidence=round(0.25 * int(story["level"]) * reasons[-1].observed, 2) or 0.01,
        entities=entities,
        subject="user",
        summary=(
            f"A visit by {user}{whence} is unlike the user's others: {new} of {counted(distinct, 'action')} in its "
            f"{counted(clicks, 'click')} {'is' if new == 1 else 'are'} new{did}."
        ),
        reasons=reasons,
        evidence=[*{str(one.origin): one for one in earlier if one.origin != cited.origin}.values(), cited],
        technique="T1078",
        model=model,
        timeline=timeline(story, clicks, hmm),
    )
