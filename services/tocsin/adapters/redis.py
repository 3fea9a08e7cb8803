"""State in Redis. Only plain commands and one script are used, so Redis 7.0 and Valkey both serve."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tocsin.config import Settings
from tocsin.detectors.contract import Changes
from tocsin.engine.blocks import require_partitions
from tocsin.errors import TocsinError, Unavailable
from tocsin.findings import Finding

MAX_INTRUDERS = 100_000

# Redis keeps whatever a failing script has already written, so everything that can fail comes first. The
# first line makes Redis refuse the whole script when it is out of memory or read-only.
_COMMIT = """#!lua
local head, entities = KEYS[1], KEYS[2]
local token, previous, offset, checkpoint, removals = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
local stored = redis.call('HMGET', head, 'token', 'offset')
if stored[1] ~= token or (stored[2] or '') ~= previous then return 0 end
redis.call('HLEN', entities)

local function call_in_runs(command, first, last)
  for start = first, last, 2000 do
    redis.call(command, entities, unpack(ARGV, start, math.min(start + 1999, last)))
  end
end
call_in_runs('HDEL', 6, 5 + removals)
call_in_runs('HSET', 6 + removals, #ARGV)
redis.call('HSET', head, 'offset', offset, 'checkpoint', checkpoint)
return 1
"""


class NotOwner(Unavailable):
    """Another worker has claimed the partition, or Redis has lost the claim."""


@dataclass(frozen=True)
class Lease:
    """The right to write one partition of one view, until someone else claims it."""

    head: str
    entities: str
    token: bytes


@dataclass(frozen=True)
class Stored:
    offset: int | None
    checkpoint: bytes | None
    states: list[bytes]


def connect(settings: Settings, seconds: float) -> Any:
    """A client that connects at its first command, and never repeats one."""
    try:
        return redis.Redis.from_url(
            settings.redis.url.get_secret_value(),
            socket_timeout=seconds,
            socket_connect_timeout=seconds,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:
        raise TocsinError("redis.url must look like redis://host:6379/0") from None


@contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise Unavailable(f"Redis (redis.url) failed: {error}") from None


class StateStore:
    def __init__(self, settings: Settings) -> None:
        self._prefix = settings.kafka.prefix
        self._intruders = f"{self._prefix}:intruders:v1"
        self._redis = connect(settings, settings.redis.timeout_seconds)
        self._commit = self._redis.register_script(_COMMIT)

    def close(self) -> None:
        self._redis.close()

    def require_sound(self, partitions: Mapping[str, int]) -> None:
        """Refuse a server that would drop state, and views whose partition count has changed."""
        key = f"{self._prefix}:partitions"
        with reaching():
            if (policy := self._redis.info("memory").get("maxmemory_policy")) != "noeviction":
                raise TocsinError(f"Redis has maxmemory-policy {policy}, which drops state; set it to noeviction")
            for view, count in partitions.items():
                self._redis.hsetnx(key, view, count)
                require_partitions(view, recorded=int(self._redis.hget(key, view) or count), found=count)

    def claim(self, view: str, partition: int) -> Lease:
        """From now on, no earlier owner can write. The token is random: a counter could be restored."""
        name = f"{self._prefix}:{{{view}:{partition}}}"
        lease = Lease(f"{name}:head", f"{name}:entities", secrets.token_hex(16).encode())
        with reaching():
            self._redis.hset(lease.head, "token", lease.token)
        return lease

    def load(self, lease: Lease) -> Stored:
        with reaching():
            token, offset, checkpoint = head = self._redis.hmget(lease.head, "token", "offset", "checkpoint")
            if token != lease.token:
                raise NotOwner(f"{lease.head} no longer holds this worker's token")
            if offset is None:
                self._redis.unlink(lease.entities)  # Without their offset, they would be counted twice.
            states = dict(self._redis.hscan_iter(lease.entities, count=5000))
            if self._redis.hmget(lease.head, "token", "offset", "checkpoint") != head:
                raise Unavailable(f"{lease.head} changed while its entities were being read")
        return Stored(None if offset is None else int(offset), checkpoint, list(states.values()))

    def commit(self, lease: Lease, previous: int | None, offset: int, checkpoint: bytes, changes: Changes) -> None:
        """Writes all of it or nothing. After `Unavailable`, only `load` can tell which."""
        position = [
            lease.token,
            b"" if previous is None else previous,
            offset,
            checkpoint,
            len(changes.removed),
        ]
        entities = chain.from_iterable(zip(changes.keys, changes.states, strict=True))
        with reaching():
            if not self._commit([lease.head, lease.entities], [*position, *changes.removed, *entities]):
                raise Unavailable(f"{lease.head} holds another token or offset than this worker expected")

    def list_intruders(self, findings: Sequence[Finding]) -> None:
        """Safe to repeat. Beyond the cap, those that were reported longest ago leave the list."""
        if not findings:
            return
        latest = {one.entities["ip"]: one.time.timestamp() for one in sorted(findings, key=lambda one: one.time)}
        with reaching():
            self._redis.zadd(self._intruders, latest, gt=True)
            self._redis.zremrangebyrank(self._intruders, 0, -MAX_INTRUDERS - 1)

    def intruders(self, start: int, count: int) -> list[tuple[str, float]]:
        """Addresses with the event time of their latest finding, the latest first."""
        with reaching():
            listed = self._redis.zrevrange(self._intruders, start, start + count - 1, withscores=True)
        return [(address.decode(), time) for address, time in listed]

    def headers(self, topic_id: str) -> dict[bytes, bytes]:
        with reaching():
            return dict(self._redis.hgetall(f"{self._prefix}:headers:{topic_id}"))

    def change_headers(self, topic_id: str, added: Mapping[bytes, bytes], removed: list[bytes]) -> None:
        key = f"{self._prefix}:headers:{topic_id}"
        with reaching():
            self._redis.hset(key, mapping=added)
            if removed:
                self._redis.hdel(key, *removed)
