"""Merging queues by time without reordering any one of them."""

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled

PLACE = np.dtype([("time", "<f8"), ("published", "<f8")])
FAR_SECONDS = 3600


@compiled
def steady_times(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The median of each time and its nearest four neighbours, which a stray time cannot move."""
    steady, width = np.empty_like(times), min(len(times), 5)
    for at in range(len(times)):
        start = min(max(at - 2, 0), len(times) - width)
        for candidate in range(start, start + width):
            below = 0
            for other in range(start, start + width):
                below += times[other] < times[candidate] or (times[other] == times[candidate] and other < candidate)
            if below == (width - 1) // 2:
                steady[at] = times[candidate]
                break
    return steady


@compiled
def _precedes(one: Row, other: Row, rewound: bool) -> bool:
    if rewound and abs(one.time - other.time) > FAR_SECONDS:
        return bool((one.published, -one.time) < (other.published, -other.time))
    return bool(one.time < other.time)


@compiled
def interleave(
    places: Rows, heads: NDArray[np.intp], ends: NDArray[np.intp], awaited: NDArray[np.bool_], rewound: bool
) -> NDArray[np.intp]:
    """Indexes into `places`, earliest first, until an awaited queue runs out. Advances `heads`.

    Queue q is `places[heads[q]:ends[q]]`. `rewound` says that an older log follows a newer one in the
    queues. Time alone would then drain the first queue to reach it, so heads that are far apart go in the
    order in which they were published.
    """
    order, count = np.empty(len(places), np.intp), 0
    while True:
        first = -1
        for queue in range(len(heads)):
            if heads[queue] == ends[queue]:
                if awaited[queue]:
                    return order[:count]
            elif first < 0 or _precedes(places[heads[queue]], places[heads[first]], rewound):
                first = queue
        if first < 0:
            return order[:count]
        order[count] = heads[first]
        heads[first] += 1
        count += 1
