"""The rhythm in which a target's few clients connect to it.

This belongs to the target's view. A busy host has too many targets to follow, but a controller has few clients,
and a target with many is a public service.
"""

import numpy as np

from tocsin.detectors.network.addresses import is_group, is_link_local
from tocsin.detectors.network.outcomes import is_conversation, port_of
from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.windows import count_ones, shift_in

# A connection that stays open longer is held by keep-alives or a long poll, and one that fetches more is a feed.
MAX_SECONDS, MAX_REPLY_BYTES = 10, 100_000
SAME_CHECK_IN_SECONDS = 1
GAP_TOLERANCE, SIZE_TOLERANCE, EXACT_TOLERANCE = 0.35, 0.5, 0.05
MAX_PAUSE_SECONDS, MAX_RUN = 300, 1000

CLIENT = np.dtype(
    [
        ("last", "<f8"),
        ("key", "<u4"),
        ("interval", "<f4"),
        ("size", "<f4"),
        ("on_time", "<u4"),  # A history: the gap was near the interval, and the request near the usual size.
        ("exact", "<u4"),  # A history: the gap was the interval, as a timer gives it.
        (
            "run",
            "<u4",
        ),  # Rises with each prompt request of the very same size, and falls fast with any other.
    ]
)


@compiled
def is_check_in(flow: Row) -> bool:
    """A brief exchange of data. Time and name services and neighbour traffic are periodic by design."""
    brief = not (flow.duration > MAX_SECONDS or flow.dst_bytes > MAX_REPLY_BYTES or flow.src_bytes == 0)
    routine = port_of(flow) in (53, 67, 68, 123, 137, 138, 547, 3478, 5353)
    return bool(
        brief and is_conversation(flow) and not (routine or is_group(flow.dst_ip) or is_link_local(flow.dst_ip))
    )


@compiled
def _worth(client: Row, time: float) -> float:
    fresh = abs(time - client.last) < max(4 * client.interval, MAX_PAUSE_SECONDS)
    return (1 + count_ones(client.on_time, 32) + client.run) * fresh if client.key else -1.0


@compiled
def _follow(client: Row, gap: float, size: float) -> None:
    size_error, gap_error = abs(size - client.size) / (client.size + 64), abs(gap - client.interval)
    prompt_repeat = size_error <= EXACT_TOLERANCE and gap <= MAX_PAUSE_SECONDS
    client.run = min(client.run + 1, MAX_RUN) if prompt_repeat else max(int(np.int64(client.run)) - 4, 0)
    if size_error <= SIZE_TOLERANCE:
        client.size += (size - client.size) / 8
    elif client.run == 0 and count_ones(client.on_time, 4) == 0:
        client.size = size
    if gap < SAME_CHECK_IN_SECONDS:
        return
    punctual = gap_error <= GAP_TOLERANCE * client.interval
    client.exact = shift_in(client.exact, gap_error <= EXACT_TOLERANCE * client.interval)
    client.on_time = shift_in(client.on_time, punctual and size_error <= SIZE_TOLERANCE)
    # An interval that is borne out moves slowly, and a missed check-in does not move it.
    kept = count_ones(client.on_time, 16)
    if GAP_TOLERANCE * client.interval <= gap <= (1 + 2 * GAP_TOLERANCE) * client.interval:
        client.interval += (gap - client.interval) / (2 + kept)
    elif count_ones(client.on_time, 4) == 0:
        client.interval = gap


@compiled
def observe_check_in(clients: Rows, flow: Row, key: int, latest: int, features: Row) -> None:
    size, spare = flow.src_bytes if flow.src_bytes > 0 else 0.0, 0
    for slot in range(len(clients)):
        client = clients[slot]
        if client.key == key:
            _follow(client, abs(flow.time - client.last), size)
            client.last = flow.time
            features.interval, features.request_bytes, features.run = client.interval, client.size, client.run
            features.on_time, features.exact = (
                count_ones(client.on_time, latest),
                count_ones(client.exact, latest),
            )
            return
        if _worth(client, flow.time) < _worth(clients[spare], flow.time):
            spare = slot
    client = clients[spare]
    client.key, client.last, client.size = key, flow.time, size
    client.interval, client.on_time, client.exact, client.run = 0, 0, 0, 0
