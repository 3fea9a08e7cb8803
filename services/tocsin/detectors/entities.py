"""A capped table of entities with 128-bit keys and fixed-width state.

The table is set-associative, like a processor's cache: a key can live only in the 16 places of its set.
Which entity makes way for a new one therefore depends on saved state alone, and a restart cannot change it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.contract import Changes
from tocsin.errors import TocsinError
from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import hash_pair
from tocsin.methods.sparse import Words, expand, squeeze

WAYS = 16
# An entity with this many events is established. One-off names can take only the remaining ways of a set.
ESTABLISHED_EVENTS = 3
ESTABLISHED_WAYS = 12
LATE_SECONDS = 300

# The start of every saved state. A version of 0 marks a free slot.
HEAD = np.dtype([("version", "<u2"), ("events", "<u2"), ("seen", "<u4"), ("high", "<u8"), ("low", "<u8")])
_KEY_BYTES = slice(HEAD.itemsize - 16, HEAD.itemsize)
_SEEN_BYTES = slice(4, 8)
_WAY = np.dtype([("tag", "<u4"), ("slot", "<u4")])
_ROOM = np.dtype([("used", "<i8"), ("freed", "<i8")])


class Index(NamedTuple):
    ways: Rows
    """For each set, its places. A tag of 0 marks an empty one."""
    heads: Rows
    free: NDArray[np.uint32]
    room: Rows
    """How many slots were ever used, and how many of them are listed in `free`."""
    version: int


class Located(NamedTuple):
    slots: NDArray[np.int64]
    fresh: NDArray[np.bool_]
    """The event's entity is new, and its slot still holds the state of the one before."""
    evicted: int
    late: int


@compiled
def _place(high: Any, low: Any, sets: int) -> tuple[int, int]:
    # Routing uses the low bits of the same hash, so within a partition only the high ones vary freely.
    hashed = hash_pair(high, low)
    return int(np.int64(hashed >> np.uint64(32))) % sets, int(np.int64(hashed & np.uint64(0xFFFFFFFF))) | 1


@compiled
def _older(one: Row, other: Row) -> bool:
    return bool((one.seen, one.high, one.low) < (other.seen, other.high, other.low))


@compiled
def _victim(ways: Rows, heads: Rows) -> int:
    established = 0
    for way in range(WAYS):
        established += heads[ways[way].slot].events >= ESTABLISHED_EVENTS
    crowded, chosen = established > ESTABLISHED_WAYS, -1
    for way in range(WAYS):
        head = heads[ways[way].slot]
        eligible = (head.events >= ESTABLISHED_EVENTS) == crowded
        if eligible and (chosen < 0 or _older(head, heads[ways[chosen].slot])):
            chosen = way
    return chosen


@compiled
def _admit(index: Index, home: int, tag: int) -> tuple[int, bool]:
    """A slot for a new entity, and whether another was evicted for it."""
    ways, room = index.ways[home], index.room[0]
    for way in range(WAYS):
        if ways[way].tag == 0:
            if room.freed:
                room.freed -= 1
                ways[way].slot = index.free[room.freed]
            else:
                ways[way].slot = room.used
                room.used += 1
            ways[way].tag = tag
            return int(np.int64(ways[way].slot)), False
    way = _victim(ways, index.heads)
    ways[way].tag = tag
    return int(np.int64(ways[way].slot)), True


@compiled
def _locate(
    index: Index, keys: NDArray[np.uint64], times: NDArray[np.float64], weights: Any, slots: Any, fresh: Any
) -> tuple[int, int]:
    ways, heads = index.ways, index.heads
    evicted, late = 0, 0
    for event in range(len(keys)):
        high, low, at = keys[event, 0], keys[event, 1], int(times[event])
        home, tag = _place(high, low, len(ways))
        slot = -1
        for way in range(WAYS):
            place = ways[home, way]
            if place.tag == tag and heads[place.slot].low == low and heads[place.slot].high == high:
                slot = int(np.int64(place.slot))
                break
        fresh[event] = slot < 0
        if slot < 0:
            slot, eviction = _admit(index, home, tag)
            evicted += eviction
            head = heads[slot]
            head.version, head.events, head.seen, head.high, head.low = index.version, 0, at, high, low
        head = heads[slot]
        late += at < head.seen - LATE_SECONDS
        head.seen = max(head.seen, at)
        head.events = min(head.events + weights[event], 0xFFFF)
        slots[event] = slot
    return evicted, late


@compiled
def _release(index: Index, slots: NDArray[np.intp]) -> None:
    for slot in slots:
        head, room = index.heads[slot], index.room[0]
        ways = index.ways[_place(head.high, head.low, len(index.ways))[0]]
        for way in range(WAYS):
            if ways[way].tag and ways[way].slot == slot:
                ways[way].tag = 0
        head.version = 0
        index.free[room.freed] = slot
        room.freed += 1


@compiled
def _house(index: Index, matrix: Words, tables: tuple[Words, ...], dirty: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Empty the table and give each row a slot. Returns the rows that later ones have displaced.

    `tables` are the saved heads, the heads and the parts. A row is a head and then each part.
    """
    room = index.room[0]
    if room.used:
        for home in range(len(index.ways)):
            for way in range(WAYS):
                index.ways[home, way].tag = 0
        tables[0][: room.used], dirty[: room.used] = 0, False
        room.used = room.freed = 0
    tenants, is_displaced = np.empty(len(matrix), np.int64), np.zeros(len(matrix), np.bool_)
    for row in range(len(matrix)):
        home, tag = _place(matrix[row, 1], matrix[row, 2], len(index.ways))
        slot, has_evicted = _admit(index, home, tag)
        if has_evicted:
            is_displaced[tenants[slot]] = True
        tenants[slot], start = row, 0
        for number in range(len(tables)):
            table = tables[number]
            for word in range(table.shape[1]):
                table[slot, word] = matrix[row, start + word]
            start += table.shape[1] if number else 0
    return is_displaced.nonzero()[0]


def _as_bytes(rows: Rows) -> NDArray[np.uint8]:
    return rows.view(np.uint8).reshape(len(rows), rows.itemsize)


def _each(matrix: NDArray[np.uint8]) -> list[bytes]:
    items: list[bytes] = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1]}").ravel().tolist()
    return items


class Entities:
    """`parts` holds an array for each dtype, indexed by slot. Its last row stays blank, to clear others with.

    The dtypes' sizes are multiples of 8. Memory is taken from the system only as slots are first used.
    """

    def __init__(self, capacity: int, version: int, *dtypes: np.dtype[Any]) -> None:
        sets = max(capacity // WAYS, 1)
        size = sets * WAYS
        ways, free = np.zeros((sets, WAYS), _WAY), np.zeros(size, np.uint32)
        self._index = Index(ways, np.zeros(size, HEAD), free, np.zeros(1, _ROOM), version)
        self.parts = [np.zeros(size + 1, dtype) for dtype in dtypes]
        self._dirty = np.zeros(size, bool)
        self._saved = np.zeros(size, HEAD)
        self._homeless: list[bytes] = []
        self._words = tuple(_as_bytes(rows).view(np.uint64) for rows in (self._saved, self._index.heads, *self.parts))
        self._width = sum(words.shape[1] for words in self._words[1:])

    def __len__(self) -> int:
        return self._used - int(self._index.room["freed"][0])

    @property
    def _used(self) -> int:
        return int(self._index.room["used"][0])

    def locate(self, keys: NDArray[np.uint64], times: NDArray[np.float64], weights: Any = 1) -> Located:
        """Find or make each event's entity. Keys are pairs of high and low halves.

        `weights` says how far each event goes towards establishing its entity.
        """
        slots, fresh = np.empty(len(keys), np.int64), np.empty(len(keys), bool)
        evicted, late = _locate(
            self._index,
            np.array(keys),
            np.array(times, np.float64),
            np.full(len(keys), weights, np.int64),
            slots,
            fresh,
        )
        self._dirty[slots] = True
        return Located(slots, fresh, evicted, late)

    def held(self) -> NDArray[np.intp]:
        """The slots that are in use."""
        return np.flatnonzero(self._index.heads["version"][: self._used])

    def newest(self) -> float:
        """The time of the newest event, in whole seconds."""
        heads = self._index.heads[: self._used]
        return float(heads["seen"].max(initial=0, where=heads["version"] != 0))

    def touch(self, slots: NDArray[np.intp]) -> None:
        """Their state changes without an event."""
        self._dirty[slots] = True

    def forget(self, now: float, idle_seconds: float) -> None:
        """Time counts only as far as the newest event, so a pause while old logs are replayed costs nothing."""
        heads, now = self._index.heads[: self._used], min(now, self.newest())
        slots = np.flatnonzero((heads["version"] != 0) & (heads["seen"] < now - idle_seconds))
        if len(slots):
            _release(self._index, slots)
            self._dirty[slots] = True

    def changes(self) -> Changes:
        slots = np.flatnonzero(self._dirty[: self._used])
        self._dirty[slots] = False
        heads, saved = self._index.heads.take(slots), self._saved.take(slots)
        _as_bytes(self._saved)[slots] = _as_bytes(heads)
        live = heads["version"] != 0
        kept = live & (heads["high"] == saved["high"]) & (heads["low"] == saved["low"])
        removed = self._homeless + _each(_as_bytes(saved)[(saved["version"] != 0) & ~kept, _KEY_BYTES])
        self._homeless = []
        states = np.hstack([_as_bytes(rows.take(slots[live])) for rows in (self._index.heads, *self.parts)])
        return Changes(removed, _each(states[:, _KEY_BYTES]), squeeze(states.view(np.uint64)))

    def restore(self, states: Sequence[bytes]) -> None:
        """In place of whatever it holds. An assessment does this at every call, so it is quick for one state too."""
        if versions := {int.from_bytes(state[:2], "little") for state in states} - {self._index.version}:
            raise TocsinError(
                f"stored state has version {max(versions)}, but this release reads version {self._index.version}; "
                "run the release that wrote it, or a later one"
            )
        try:
            matrix = expand(states, self._width)
        except ValueError as error:
            raise TocsinError(f"stored state is damaged ({error}); delete its keys to rebuild it from Kafka") from None
        # If the cap was lowered, some entities displace others, which must leave the store too.
        displaced = _house(self._index, matrix, self._words, self._dirty)
        self._homeless = _each(matrix.view(np.uint8)[displaced, _KEY_BYTES]) if len(displaced) else []


def last_seen(state: bytes) -> int:
    """The whole second of the newest event in a saved state."""
    return int.from_bytes(state[_SEEN_BYTES], "little")
