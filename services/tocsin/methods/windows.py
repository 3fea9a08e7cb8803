"""Small fixed-size memories of an entity's recent past.

None has a clock of its own. Each event is compared with what happened near its own time, so a late or
wrongly dated event costs one slot, and cannot push a window forward or wind it back.
Times are whole seconds, and a key of 0 marks an empty slot.
"""

import numpy as np

from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled

SIGHTING = np.dtype([("key", "<u4"), ("at", "<u4")])
BUCKET = np.dtype([("period", "<u4"), ("used", "<u4"), ("total", "<u4"), ("marked", "<u4")])
MAJORITY = np.dtype([("key", "<u4"), ("lead", "<u4")])

BUCKETS_PER_WINDOW = 4
MAX_LEAD = 64
_NEVER = 1 << 40


@compiled
def distance(sighting: Row, at: int) -> int:
    """Other rows with a key and a time put the time first, or numba takes them for a kind of `SIGHTING`."""
    return abs(int(np.int64(sighting.at)) - at) if sighting.key else _NEVER


@compiled
def sight(sightings: Rows, key: int, at: int) -> None:
    """Note a key, in place of its earlier sighting or else of the one furthest away in time."""
    chosen, furthest = 0, -1
    for slot in range(len(sightings)):
        if sightings[slot].key == key:
            chosen = slot
            break
        apart = distance(sightings[slot], at)
        if apart > furthest:
            chosen, furthest = slot, apart
    # Kept in order of arrival, so that of many in one second the earliest makes way.
    for slot in range(chosen, len(sightings) - 1):
        sightings[slot] = sightings[slot + 1]
    sightings[-1].key = key
    sightings[-1].at = at


@compiled
def count_near(sightings: Rows, at: int, window: int) -> int:
    count = 0
    for slot in range(len(sightings)):
        count += distance(sightings[slot], at) <= window
    return count


@compiled
def is_near(sightings: Rows, key: int, at: int, window: int) -> bool:
    found = False
    for slot in range(len(sightings)):
        found |= sightings[slot].key == key and distance(sightings[slot], at) < window
    return found


@compiled
def try_alarm(alarms: Rows, key: int, at: int, cooldown: int) -> bool:
    """Start a cooldown for the key, unless it is in one already or every slot is."""
    if is_near(alarms, key, at, cooldown):
        return False
    chosen, furthest = -1, cooldown - 1
    for slot in range(len(alarms)):
        apart = distance(alarms[slot], at)
        if apart > furthest:
            chosen, furthest = slot, apart
    if chosen < 0:
        return False
    alarms[chosen].key = key
    alarms[chosen].at = at
    return True


@compiled
def tally(buckets: Rows, at: int, window: int, marked: bool) -> tuple[int, int]:
    """Count an event. Returns all events and the marked ones in the window that ends with it.

    The window moves in steps, so it reaches back between three quarters and the whole of its length.
    """
    period = at * BUCKETS_PER_WINDOW // window
    turn, own, stalest = 0, -1, 0
    for slot in range(len(buckets)):
        turn = max(turn, buckets[slot].used + 1)
        if buckets[slot].period == period:
            own = slot
        if buckets[slot].used < buckets[stalest].used:
            stalest = slot
    if own < 0:
        own = stalest
        buckets[own].period, buckets[own].total, buckets[own].marked = period, 0, 0
    buckets[own].total += 1
    buckets[own].marked += marked
    total, total_marked = 0, 0
    for slot in range(len(buckets)):
        if turn > 0xFFFFFFFF:
            buckets[slot].used = 0
        if 0 <= period - int(np.int64(buckets[slot].period)) < BUCKETS_PER_WINDOW:
            buckets[slot].used = turn
            total += buckets[slot].total
            total_marked += buckets[slot].marked
    return total, total_marked


@compiled
def vote(majority: Row, key: int) -> int:
    """Boyer and Moore's majority vote. Returns the key's lead over all others, or 0 if it has none."""
    if majority.lead == 0:
        majority.key = key
    if majority.key != key:
        majority.lead -= 1
        return 0
    majority.lead = min(majority.lead + 1, MAX_LEAD)
    return int(majority.lead)


@compiled
def shift_in(history: int, bit: bool) -> int:
    """A history holds the latest 32 yes-or-no outcomes, the newest in its lowest bit."""
    return (int(np.int64(history)) << 1 | bit) & 0xFFFFFFFF


@compiled
def count_ones(history: int, latest: int) -> int:
    bits = int(np.int64(history)) & ((1 << latest) - 1)
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF
