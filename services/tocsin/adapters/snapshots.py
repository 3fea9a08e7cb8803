"""Reading committed state and counting an attempt, in one round trip to Redis that keeps to a deadline."""

import logging
import math
import struct
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import msgspec
import redis

from tocsin.adapters import metrics
from tocsin.adapters.redis import connect
from tocsin.config import Settings
from tocsin.engine.snapshots import Snapshot, Tally, Wanted
from tocsin.errors import Unavailable

log = logging.getLogger(__name__)

CONNECTIONS = 8
CHECK_SECONDS = 0.25
CONNECT_SECONDS = 1
COMPLAINT_SECONDS = 60

# A counter is a string of attempts, the latest first: each a time and a tag, of 8 bytes each.
_TAKE = b"""
local prefix, window, now, wanted, tallies = unpack(cmsgpack.unpack(ARGV[1]))
local states, checkpoints, counters = {}, {}, {}
for n, entity in ipairs(wanted) do
  local view, high, low = unpack(entity)
  local count = tonumber(redis.call('HGET', prefix .. ':partitions', view)) or 1
  local name = prefix .. ':{' .. view .. ':' .. (high % count * 2^32 + low) % count .. '}'
  states[n] = redis.call('HGET', name .. ':entities', ARGV[1 + n])
  checkpoints[n] = redis.call('HGET', name .. ':head', 'checkpoint')
end
for n, tally in ipairs(tallies) do
  local key, tag, limit = prefix .. ':attempts:v1:' .. tally[1], tally[2], tally[3]
  local earlier = redis.call('GET', key) or ''
  local same = earlier:find(tag, 9, true)
  if same then earlier = earlier:sub(1, same - 9) .. earlier:sub(same + 8) end
  counters[n] = struct.pack('<d', now) .. tag .. earlier:sub(1, 16 * limit)
  redis.call('SET', key, counters[n], 'EX', window)
end
return {states, checkpoints, counters}
"""


class RedisSnapshots:
    """Callers use only open connections, since no timeout bounds a name look-up and a handshake together.

    A thread opens them, and mends those that fail. While none is sound, `take` fails at once.
    """

    def __init__(self, settings: Settings) -> None:
        self._prefix, self._window = settings.kafka.prefix, settings.gateway.attempts.window_seconds
        pool = connect(settings, max(CONNECT_SECONDS, settings.gateway.state_timeout_seconds)).connection_pool
        self._connections = [pool.make_connection() for _ in range(CONNECTIONS)]
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._broken = list(self._connections)
        self._complained = -math.inf
        self._stop = threading.Event()
        metrics.REACHABLE.labels("redis").set_function(lambda: self.is_reachable)
        self._tend()
        threading.Thread(target=self._keep, name="redis", daemon=True).start()

    @property
    def is_reachable(self) -> bool:
        return len(self._broken) < CONNECTIONS

    def close(self) -> None:
        self._stop.set()

    def take(self, wanted: Sequence[Wanted], tallies: Sequence[Tally], now: float, seconds: float) -> Snapshot:
        # Lua's numbers are floats, so a hash goes in halves.
        entities = [(one.view, *divmod(one.key_hash, 1 << 32)) for one in wanted]
        question = msgspec.msgpack.encode((self._prefix, self._window, now, entities, tallies))
        states, checkpoints, counters = self._ask((b"EVAL", _TAKE, 0, question, *(one.key for one in wanted)), seconds)
        return Snapshot(states, checkpoints, [struct.unpack("<" + "d8x" * (len(one) // 16), one) for one in counters])

    def _ask(self, command: tuple[Any, ...], seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        try:
            connection = self._idle.get(timeout=seconds if self.is_reachable else 0)
        except Empty:
            raise Unavailable("no connection to Redis is free") from None
        try:
            connection.send_command(*command)
            if not connection.can_read(max(deadline - time.monotonic(), 0)):
                raise redis.TimeoutError("it did not answer in time")
            reply = connection.read_response()
        except redis.ResponseError as error:  # It is full or read-only, say.
            self._idle.put(connection)
            raise self._failure(error) from None
        except redis.RedisError as error:
            connection.disconnect()
            self._broken.append(connection)
            raise self._failure(error) from None
        self._idle.put(connection)
        return reply

    def _keep(self) -> None:
        while not self._stop.wait(CHECK_SECONDS):
            self._tend()
        for connection in self._connections:
            connection.disconnect()

    def _tend(self) -> None:
        with suppress(Unavailable):
            self._ask((b"PING",), CONNECT_SECONDS)
        while self._broken:
            connection = self._broken[0]
            try:
                connection.send_command(b"PING")
                connection.read_response()
            except redis.RedisError as error:
                connection.disconnect()
                self._failure(error)
                return
            self._idle.put(connection)
            del self._broken[0]

    def _failure(self, error: Exception) -> Unavailable:
        if time.monotonic() - self._complained > COMPLAINT_SECONDS:
            self._complained = time.monotonic()
            log.warning("Redis (redis.url) failed, so answers are degraded", extra={"cause": str(error)})
        return Unavailable(str(error))
