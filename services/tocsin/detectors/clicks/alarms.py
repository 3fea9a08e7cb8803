"""From scores to levels and cooldowns, and what a finding will need to cite of the clicks before it."""

from typing import Any, NamedTuple

import numpy as np

from tocsin.detectors.clicks.fold import OPEN_VISITS
from tocsin.events import Bytes, Row, Rows
from tocsin.events.clicks import CRAWLER, SENSITIVE
from tocsin.events.rows import ADDRESS, STAMP
from tocsin.methods.compiled import compiled, uncounted
from tocsin.methods.msgpack import read_text

STEPS, ACTION_BYTES = 40, 64
ODD, STRANGE, DAMAGING = 1, 2, 3
CRAWLING, PROBING, SCRAPING, FARMING, CHECKING = range(1, 6)

# An earlier click. A time of 0 marks an empty one.
TRACE = np.dtype([*STAMP, ("status", "<u4"), ("ip", ADDRESS), ("action", "u1", (ACTION_BYTES,))])
STORY = np.dtype(
    [
        ("first", TRACE),
        ("sensitive", TRACE),
        ("level", "<u8"),  # The highest that has been raised.
        ("symbols", "u1", (STEPS,)),  # This and the next are rings of the last clicks.
        ("seconds", "<f4", (STEPS,)),
    ]
)
STORIES = np.dtype([("visits", STORY, (OPEN_VISITS,))])
COOLDOWNS = np.dtype([("fired", "<f8", (CHECKING,))])
# The level or the kind that a click meets, and whether it raises a finding.
OUTCOME = np.dtype([("level", "u1"), ("is_raised", "?"), ("kind", "u1"), ("is_fired", "?")])


class TakeoverLimits(NamedTuple):
    odd: float
    strange: float
    clicks: int
    clicks_if_sensitive: int


class AutomationLimits(NamedTuple):
    threshold: float
    items: int
    attempts: int
    plays: int
    cooldown: int


@compiled
def _keep(trace: Row, click: Row, texts: Bytes) -> None:
    trace.time, trace.source, trace.offset, trace.index = click.time, click.source, click.offset, click.index
    trace.status, trace.ip[0], trace.ip[1] = click.status, click.ip[0], click.ip[1]
    start, end = read_text(texts, read_text(texts, int(np.int64(click.text_start)))[1])
    for at in range(min(end - start, ACTION_BYTES)):
        trace.action[at] = texts[start + at]


@compiled
def _level(score: float, clicks: float, is_sensitive: bool, limits: TakeoverLimits) -> int:
    """Oddness alone never pages, and neither does a visit that is too short to be sure of."""
    level = STRANGE if score >= limits.strange else ODD if score >= limits.odd else 0
    if clicks >= limits.clicks:
        return level + (level > 0 and is_sensitive)
    return level if is_sensitive and clicks >= limits.clicks_if_sensitive else 0


@uncounted
def judge_visits(
    clicks: Rows, texts: Bytes, located: Any, seen: Rows, scores: Any, limits: TakeoverLimits, stories: Rows, out: Any
) -> None:
    """`out` has the outcomes, and room for the story of each click that raises a finding."""
    (slots, fresh), (outcomes, told) = located, out
    for event in range(len(clicks)):
        click, features, outcome = clicks[event], seen[event], outcomes[event]
        if fresh[event]:
            stories[slots[event]] = stories[-1]
        visits, place, step = stories[slots[event]].visits, int(features.place), int(features.clicks - 1) % STEPS
        if features.clicks == 1:
            visits[place] = stories[-1].visits[0]
            _keep(visits[place].first, click, texts)
        story = visits[place]
        story.symbols[step], story.seconds[step] = features.symbol, click.time - story.first.time
        if click.marks & SENSITIVE and click.status < 400 and not story.sensitive.time:
            _keep(story.sensitive, click, texts)
        outcome.level = _level(scores[event], features.clicks, story.sensitive.time > 0, limits)
        if outcome.level > story.level:
            story.level, outcome.is_raised = outcome.level, True
            told[event] = story


@compiled
def _kind(click: Row, features: Row, limits: AutomationLimits) -> int:
    """Anyone can claim to be a crawler, so the claim excuses only the fetching of pages, and not in an account."""
    if features.attempts >= limits.attempts and features.bare_attempts >= limits.attempts / 2:
        return CHECKING
    if max(features.short_plays, features.clockwork_plays) >= limits.plays:
        return FARMING
    if features.items < limits.items:
        return 0
    if click.marks & CRAWLER and click.user[0] == 0:
        return CRAWLING
    return PROBING if 2 * features.missing_items > max(features.steady_items, features.unbroken_items) else SCRAPING


@uncounted
def judge_conduct(
    clicks: Rows, located: Any, seen: Rows, scores: Any, limits: AutomationLimits, cooldowns: Rows, outcomes: Rows
) -> None:
    slots, fresh = located
    for event in range(len(clicks)):
        click, outcome = clicks[event], outcomes[event]
        if fresh[event]:
            cooldowns[slots[event]] = cooldowns[-1]
        if scores[event] >= limits.threshold:
            outcome.kind, fired = _kind(click, seen[event], limits), cooldowns[slots[event]].fired
            if outcome.kind and abs(click.time - fired[outcome.kind - 1]) >= limits.cooldown:
                fired[outcome.kind - 1], outcome.is_fired = click.time, True
