"""From a patient's records to moments, and from moments to features.

A **moment** is the channels that were read together, in one record or in several. Each goes through the first
lane. Sensors that report many times a minute also go through a second lane as the means of each minute, so that
a slow fault shows at any rate.
"""

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.vitals import lane
from tocsin.detectors.vitals.lane import LANE, N_CHANNELS
from tocsin.detectors.vitals.series import WORK, Floats, paced
from tocsin.detectors.vitals.signs import CONDITION, N_SIGNS, REPORT, watch
from tocsin.events import Row, Rows
from tocsin.methods.compiled import uncounted

VERSION = 1
EVERY_READING, BY_MINUTE = range(2)
MINUTE, FAST_SECONDS = 60, 20
# Records are of one moment within this share of a channel's interval, and at most so many seconds.
TOGETHER_SHARE, TOGETHER_SECONDS = 0.4, 30
# After so many records in a row that are this far behind, the patient's clock was wrong, or this is an older log.
STRAYS, STRAY_SECONDS = 3, 3 * 3600

_CHANNEL = np.dtype([("time", "<f8"), ("interval", "<f4"), ("value", "<f4"), ("sum", "<f4"), ("summed", "<u4")])
FACTS = np.dtype(
    [
        ("moment", "<f8"),
        ("minute", "<f8"),
        ("gathered", "<u2"),  # As bits, the channels of the latest moment.
        ("apart", "<u2"),  # Those that have been seen to follow in a record of their own.
        ("is_open", "<u2"),  # The moment waits for some of those.
        ("strays", "<u2"),
        ("channels", _CHANNEL, (N_CHANNELS,)),
        ("condition", CONDITION),
        ("lanes", LANE, (2,)),
    ]
)
OUTCOME = np.dtype(
    [
        ("judged", "u1"),  # As bits, the sensors that the event's features describe.
        ("lane", "u1"),
        ("is_late", "?"),
        ("is_overdue", "?"),  # The features are those of the moment before, which the event has closed.
        ("is_afresh", "?"),
        ("signs", "u1"),
        ("reports", REPORT, (N_SIGNS,)),
    ],
    align=True,
)
ROOM = np.dtype([("work", WORK), ("spare", LANE, (1,)), ("values", "<f4", (N_CHANNELS,))])


@uncounted
def _is_late(facts: Row, reading: Row) -> bool:
    """Older than a reading of the same channel, or the same once more."""
    is_older, is_repeat = False, True
    for at in range(N_CHANNELS):
        channel, value = facts.channels[at], reading.values[at]
        if not np.isnan(value):
            is_older |= reading.time < channel.time
            is_repeat &= reading.time == channel.time and value == channel.value
    return is_older or is_repeat


@uncounted
def _is_together(facts: Row, present: int, time: float) -> bool:
    reach = float(TOGETHER_SECONDS)
    for at in range(N_CHANNELS):
        if (present | facts.gathered) >> at & 1:
            reach = min(reach, TOGETHER_SHARE * max(facts.channels[at].interval, 1.0))
    return bool(not present & facts.gathered and abs(time - facts.moment) <= reach)


@uncounted
def _is_waiting(facts: Row) -> bool:
    for at in range(N_CHANNELS):
        channel = facts.channels[at]
        is_due = abs(channel.time + channel.interval - facts.moment) <= channel.interval / 2
        if is_due and (facts.apart & ~facts.gathered) >> at & 1:
            return True
    return False


@uncounted
def _gather(facts: Row, reading: Row) -> None:
    for at in range(N_CHANNELS):
        channel, value = facts.channels[at], reading.values[at]
        if not np.isnan(value):
            channel.interval = paced(channel.interval, reading.time - channel.time) if channel.time else 0
            channel.time, channel.value = reading.time, value


@uncounted
def _is_fast(channel: Row) -> bool:
    return bool(0 < channel.interval < FAST_SECONDS)


@uncounted
def _close_minute(facts: Row, values: Floats) -> bool:
    """Add a moment to its minute. If that ends one, `values` becomes its means.

    The event's features are then the minute's, so a moment with a slow channel leaves that to the next.
    """
    is_fast = True
    for at in range(N_CHANNELS):
        channel = facts.channels[at]
        if not np.isnan(values[at]):
            is_fast &= _is_fast(channel)
            if _is_fast(channel):
                channel.sum, channel.summed = channel.sum + values[at], channel.summed + 1
                facts.minute = facts.minute or facts.moment
    if not (is_fast and facts.minute and facts.moment - facts.minute >= MINUTE):
        return False
    for at in range(N_CHANNELS):
        channel = facts.channels[at]
        values[at] = channel.sum / channel.summed if channel.summed else np.nan
        channel.sum, channel.summed = 0, 0
    facts.minute = facts.moment
    return True


@uncounted
def _moment_values(facts: Row, values: Floats) -> None:
    for at in range(N_CHANNELS):
        values[at] = facts.channels[at].value if facts.gathered >> at & 1 else np.nan


@uncounted
def _admit(facts: Row, reading: Row, present: int) -> None:
    is_together = _is_together(facts, present, reading.time)
    if is_together:
        facts.apart |= present
    if not (is_together and facts.is_open):
        facts.moment, facts.gathered = reading.time, 0
    facts.gathered |= present
    facts.is_open = True
    _gather(facts, reading)


@uncounted
def _present(reading: Row) -> int:
    present = 0
    for at in range(N_CHANNELS):
        present |= (not np.isnan(reading.values[at])) << at
    return present


# What an event may set off, in this order. One loop takes them in turn, so that a lane's fold is compiled once.
_LATE, _OVERDUE, _OVERDUE_MINUTE, _OWN, _OWN_MINUTE = range(5)


@uncounted
def observe(
    readings: Rows,
    slots: NDArray[np.int64],
    fresh: NDArray[np.bool_],
    patients: Rows,
    limits: Rows,
    matrix: Floats,
    features: Rows,
    outcomes: Rows,
    rooms: Rows,
) -> None:
    """`matrix` and `features` are the same memory."""
    room = rooms[0]
    spare = room.spare
    for event in range(len(readings)):
        reading, facts, outcome = readings[event], patients[slots[event]], outcomes[event]
        present, values = _present(reading), room.values
        is_late = present != 0 and not fresh[event] and _is_late(facts, reading)
        facts.strays = facts.strays + 1 if is_late and reading.time < facts.moment - STRAY_SECONDS else 0
        outcome.is_afresh = fresh[event] or facts.strays >= STRAYS
        if outcome.is_afresh:
            patients[slots[event]] = patients[-1]
        outcome.is_late = is_late and not outcome.is_afresh
        outcome.judged, outcome.lane, outcome.is_overdue, outcome.signs = 0, EVERY_READING, False, 0
        matrix[event] = np.nan
        is_folded = has_closed = False
        for step in range(_LATE + (not outcome.is_late), (_LATE if outcome.is_late else _OWN_MINUTE) + 1):
            lanes, number = facts.lanes, EVERY_READING
            if step == _LATE:  # Scored on a copy, so that state is not rewound.
                spare[0] = facts.lanes[EVERY_READING]
                for at in range(N_CHANNELS):
                    values[at] = reading.values[at]
            elif step in (_OVERDUE_MINUTE, _OWN_MINUTE):
                if not (has_closed and _close_minute(facts, values)):
                    continue
                number = BY_MINUTE
            else:
                if step == _OVERDUE:
                    has_closed = facts.is_open != 0 and not _is_together(facts, present, reading.time)
                else:
                    if present:
                        _admit(facts, reading, present)
                    has_closed = present != 0 and not _is_waiting(facts)
                if not has_closed:
                    continue
                facts.is_open = False
                _moment_values(facts, values)
                outcome.signs |= watch(facts.condition, values, facts.moment, limits[0], outcome.reports)
            if is_folded:
                matrix[event] = np.nan
            own = spare[0] if step == _LATE else lanes[number]
            outcome.judged = lane.fold(own, values, facts.moment, room.work, features[event])
            outcome.lane, outcome.is_overdue, is_folded = number, step in (_OVERDUE, _OVERDUE_MINUTE), True
