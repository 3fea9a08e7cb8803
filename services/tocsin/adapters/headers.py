"""The header lines that a raw topic has carried, kept for other routers and for after a restart."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from tocsin.adapters.redis import StateStore
from tocsin.errors import TocsinError
from tocsin.formats.tables import MAX_HEADERS, Header

FORMAT_VERSION = 1

# Rows that are read again after a restart need the header that was in force then, not only the latest.
KEPT_PER_SLOT = 8


class _Versioned(msgspec.Struct):
    version: int


class _Entry(_Versioned):
    header: Header
    partition: int
    offset: int
    learned: float


class HeaderLog:
    def __init__(self, store: StateStore, topic_id: str) -> None:
        self._store, self._topic_id = store, topic_id

    def known(self, positions: Mapping[int, int]) -> list[Header]:
        """Oldest first, without those that the reader will meet again at or after these positions."""
        entries = self._entries().values()
        return [one.header for one in entries if one.offset < positions.get(one.partition, one.offset + 1)]

    def add(self, partition: int, headers: Sequence[tuple[int, Header]]) -> None:
        added = {
            f"{partition}:{offset}:{len(header.columns)}".encode(): _Entry(
                FORMAT_VERSION, header, partition, offset, time.time()
            )
            for offset, header in headers
        }
        kept: Counter[tuple[str, int]] = Counter()
        removed = []
        for key, entry in reversed((self._entries() | added).items()):
            if kept[entry.header.slot] >= KEPT_PER_SLOT or kept.total() >= 2 * MAX_HEADERS:
                removed.append(key)
            else:
                kept[entry.header.slot] += 1
        encoded = {key: msgspec.json.encode(entry) for key, entry in added.items()}
        self._store.change_headers(self._topic_id, encoded, removed)

    def _entries(self) -> dict[bytes, _Entry]:
        stored = self._store.headers(self._topic_id)
        for value in stored.values():
            if (version := msgspec.json.decode(value, type=_Versioned).version) != FORMAT_VERSION:
                raise TocsinError(f"Redis holds a header of version {version}; run the release that wrote it")
        entries = {key: msgspec.json.decode(value, type=_Entry) for key, value in stored.items()}
        return dict(sorted(entries.items(), key=lambda item: (item[1].learned, item[1].offset)))
