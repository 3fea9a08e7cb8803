"""Putting the partitions of a backlog back into one order of time.

A producer without keys deals one sensor's flows over all partitions, and Kafka hands them over a megabyte
of each at a time. Left so, a detector would see each minute of an attack in pieces, hours apart.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Batch, Rows, join_rows
from tocsin.methods.interleave import FAR_SECONDS, PLACE, interleave, steady_times
from tocsin.methods.texts import joined


class Queue:
    """The events of one source and stream that are read but not yet routed."""

    def __init__(self) -> None:
        self.places: Rows = np.empty(0, PLACE)
        self.progress: float | None = None
        """The event time that its routed events have reached. A lone outlier does not move it."""
        self.rewound = False
        self.heard = 0.0
        self.starved_since: float | None = None
        self._chunks: deque[Batch] = deque()
        self._recent = np.empty(0)
        self._newest = 0.0

    def __len__(self) -> int:
        return len(self.places)

    @property
    def first_offset(self) -> int:
        """Of a queue that is not empty."""
        return int(self._chunks[0].events["offset"][0])

    def append(self, events: Batch, published: NDArray[np.float64]) -> None:
        if not len(events):
            return
        times = np.concatenate([self._recent, events.events["time"]])
        steady = steady_times(times)[len(self._recent) :]
        places = np.empty(len(events), PLACE)
        places["time"], places["published"] = steady, published
        newest = np.maximum(np.maximum.accumulate(steady), self._newest)
        self.rewound |= bool((steady < newest - FAR_SECONDS).any())
        self._recent, self._newest = times[-4:], newest[-1]
        self.places = join_rows([self.places, places], PLACE)
        self._chunks.append(events)

    def take(self, count: int) -> list[Batch]:
        if count:
            self.progress, self.places = float(self.places["time"][count - 1]), self.places[count:]
        taken = []
        while count:
            chunk = self._chunks.popleft()
            if len(chunk) > count:
                self._chunks.appendleft(chunk[count:])
            taken.append(chunk[:count])
            count -= len(taken[-1])
        return taken

    def settle(self) -> None:
        """The backlog is over, and so is any jump back within it."""
        self.rewound, self._newest = False, self.progress or 0.0


def release(queues: Sequence[Queue], awaited: Sequence[bool]) -> Batch | None:
    """Take all events, if any, that nothing still to come from an awaited queue could precede."""
    lengths = np.array([len(queue) for queue in queues], np.intp)
    ends = np.cumsum(lengths)
    heads = ends - lengths
    places = join_rows([queue.places for queue in queues], PLACE)
    order = interleave(places, heads, ends, np.array(awaited), any(queue.rewound for queue in queues))
    if not len(order):
        return None
    counts = (heads - (ends - lengths)).tolist()
    events = joined([part for queue, n in zip(queues, counts, strict=True) for part in queue.take(n)])
    if not any(awaited):
        for queue in queues:
            queue.settle()
    # What was taken keeps the order of `places`, without what was left behind.
    taken = np.zeros(len(places), np.intp)
    taken[order] = 1
    return events[np.cumsum(taken)[order] - 1]
