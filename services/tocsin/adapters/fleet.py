"""The nodes' summaries and the bases of compressed ingest, in Redis."""

import time
from collections.abc import Sequence

from tocsin.adapters.redis import connect, reaching
from tocsin.config import Settings

MAX_NODES, MAX_BASES = 1024, 256

# Keeps a value in a hash and its time in a sorted set, and drops the oldest beyond a limit.
_KEEP = b"""
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])
for _, old in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1 - ARGV[4])) do
  redis.call('HDEL', KEYS[1], old)
  redis.call('ZREM', KEYS[2], old)
end
"""


class RedisFleet:
    """Beyond its limits it forgets the node that has not reported for longest, and the oldest basis."""

    def __init__(self, settings: Settings) -> None:
        self._redis = connect(settings, settings.redis.timeout_seconds)
        self._script = self._redis.register_script(_KEEP)
        self._nodes, self._bases = (f"{settings.kafka.prefix}:{{fleet}}:v1:{name}" for name in ("nodes", "bases"))

    def close(self) -> None:
        self._redis.close()

    def report(self, node: str, summary: bytes) -> Sequence[bytes]:
        with reaching():
            self._keep(self._nodes, node, summary, MAX_NODES)
            return list(self._redis.hvals(self._nodes))

    def basis(self, version: int | None) -> bytes | None:
        with reaching():
            names = self._redis.zrange(f"{self._bases}:times", -1, -1) if version is None else [version]
            stored: bytes | None = self._redis.hget(self._bases, names[0]) if names else None
            return stored

    def publish(self, version: int, basis: bytes) -> None:
        with reaching():
            self._keep(self._bases, version, basis, MAX_BASES)

    def _keep(self, key: str, name: str | int, value: bytes, limit: int) -> None:
        self._script(keys=[key, f"{key}:times"], args=[name, value, time.time(), limit])
