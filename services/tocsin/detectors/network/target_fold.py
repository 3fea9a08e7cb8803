"""The compiled half of the target view: what has been done to each address, and which rules that trips."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.network.addresses import is_group
from tocsin.detectors.network.evidence import TRAIL, copy_trail, extend_trail
from tocsin.detectors.network.outcomes import TCP, UDP, is_failed, is_unanswered, port_of
from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import BUCKET, MAJORITY, SIGHTING, count_near, sight, tally, try_alarm, vote

VERSION = 1
PROBED_HOST, FLOOD = 1, 2

# A fast scan also leaves many TCP attempts unanswered. Only those at a port with this lead are a flood.
FLOODED_PORT_LEAD = 8

FACTS = np.dtype(
    [
        ("failed_sources", SIGHTING, (16,)),
        ("failed_ports", SIGHTING, (16,)),
        ("traffic", BUCKET, (6,)),
        ("busiest_port", MAJORITY),
        ("busiest_source", MAJORITY),
    ]
)
ALARMS = np.dtype([("trail", TRAIL), ("probed_host", SIGHTING, (2,)), ("flood", SIGHTING, (2,))])
FEATURES = np.dtype(
    [
        (name, "<f4")
        for name in ("failed_sources", "failed_ports", "flows", "unanswered", "source_lead", "is_flooding")
    ]
)


class Limits(NamedTuple):
    """The settings, in a form that compiled code can read."""

    enabled: int
    probe_sources: int
    probe_ports: int
    probe_window: int
    flood_flows: int
    flood_window: int
    flood_share: float
    cooldown: int


@compiled
def _source_key(flow: Row) -> int:
    return short_hash(flow.src_ip[0], np.uint64(0) if flow.src_ip[0] else flow.src_ip[1])


@compiled
def _observe_probes(facts: Row, flow: Row, window: int, features: Row) -> None:
    at = int(flow.time)
    sight(facts.failed_sources, _source_key(flow), at)
    sight(facts.failed_ports, port_of(flow) + 1, at)
    features.failed_sources = count_near(facts.failed_sources, at, window)
    features.failed_ports = count_near(facts.failed_ports, at, window)


@compiled
def _expects_answer(flow: Row, one_way: NDArray[np.bool_]) -> bool:
    # The log does not give the subnet, so any IPv4 address that ends in .255 may be its broadcast.
    broadcast = flow.dst_ip[0] == 0 and flow.dst_ip[1] & np.uint64(0xFF) == 0xFF
    return not (is_group(flow.dst_ip) or (flow.protocol == UDP and (broadcast or one_way[port_of(flow)])))


@compiled
def _observe_traffic(facts: Row, flow: Row, window: int, features: Row) -> None:
    flooding = is_unanswered(flow)
    if flooding and flow.protocol == TCP:
        flooding = vote(facts.busiest_port, port_of(flow)) >= FLOODED_PORT_LEAD
    if flooding:
        features.source_lead = vote(facts.busiest_source, short_hash(flow.src_ip[0], flow.src_ip[1]))
    features.is_flooding = flooding
    features.flows, features.unanswered = tally(facts.traffic, int(flow.time), window, flooding)


@compiled
def observe(
    flows: Rows, slots: Any, fresh: Any, table: Rows, limits: Limits, one_way: NDArray[np.bool_], matrix: Rows
) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, facts = flows[event], table[slots[event]]
        if is_failed(flow):
            _observe_probes(facts, flow, limits.probe_window, matrix[event])
        if _expects_answer(flow, one_way):
            _observe_traffic(facts, flow, limits.flood_window, matrix[event])


@compiled
def _is_probed(features: Row, limits: Limits) -> bool:
    return bool(
        features.failed_sources >= limits.probe_sources and features.failed_ports >= limits.probe_ports
    )


@compiled
def _is_flood(features: Row, limits: Limits) -> bool:
    heavy = features.is_flooding and features.unanswered >= limits.flood_flows
    return bool(heavy and features.unanswered >= limits.flood_share * features.flows)


@compiled
def decide(
    flows: Rows,
    slots: Any,
    fresh: Any,
    table: Rows,
    limits: Limits,
    matrix: Rows,
    outcomes: Rows,
    trails: Rows,
) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, alarms, features, outcome = flows[event], table[slots[event]], matrix[event], outcomes[event]
        at = int(flow.time)
        outcome.tripped = limits.enabled & (
            PROBED_HOST * _is_probed(features, limits) | FLOOD * _is_flood(features, limits)
        )
        if outcome.tripped & PROBED_HOST and try_alarm(alarms.probed_host, 1, at, limits.cooldown):
            outcome.fired |= PROBED_HOST
        if outcome.tripped & FLOOD and try_alarm(alarms.flood, 1, at, limits.cooldown):
            outcome.fired |= FLOOD
        if outcome.fired:
            copy_trail(alarms.trail, trails[event])
        evidence_for = PROBED_HOST * (features.failed_sources > 0) | FLOOD * (features.is_flooding > 0)
        if evidence_for:
            extend_trail(alarms.trail, flow, evidence_for)
