"""Keeping an entity's last few telling flows, so that a finding can cite more than its trigger."""

from collections.abc import Mapping

import numpy as np

from tocsin.events import Batch, Row, Rows, Source, to_flows
from tocsin.events.rows import ADDRESS, STAMP
from tocsin.findings import Evidence
from tocsin.methods.compiled import compiled

TRACE = np.dtype(
    [
        *STAMP,
        ("rules", "<u2"),  # Those for which it is evidence, as bits.
        ("protocol", "u1"),
        ("state", "u1"),
        ("src_ip", ADDRESS),
        ("dst_ip", ADDRESS),
        ("src_port", "<f4"),
        ("dst_port", "<f4"),
    ]
)
TRAIL_LENGTH = 2
TRAIL = np.dtype((TRACE, (TRAIL_LENGTH,)))


@compiled
def copy_trail(trail: Rows, copy: Rows) -> None:
    for step in range(TRAIL_LENGTH):
        copy[step] = trail[step]


@compiled
def extend_trail(trail: Rows, flow: Row, rules: int) -> None:
    for step in range(TRAIL_LENGTH - 1):
        trail[step] = trail[step + 1]
    trace = trail[TRAIL_LENGTH - 1]
    trace.time, trace.source, trace.offset, trace.index = flow.time, flow.source, flow.offset, flow.index
    trace.rules, trace.protocol, trace.state = rules, flow.protocol, flow.state
    trace.src_port, trace.dst_port = flow.src_port, flow.dst_port
    for half in range(2):
        trace.src_ip[half], trace.dst_ip[half] = flow.src_ip[half], flow.dst_ip[half]


def cite(rows: Rows, sources: Mapping[int, Source]) -> list[Evidence]:
    """For whole flows or for traces."""
    return list(map(Evidence, to_flows(rows), Batch(rows, sources).origins()))
