"""The compiled half of the target view: what has been done to each address, and which rules that trips."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.network.addresses import is_group, source_low_half
from tocsin.detectors.network.check_ins import CLIENT, is_check_in, observe_check_in
from tocsin.detectors.network.evidence import TRAIL, copy_trail, extend_trail
from tocsin.detectors.network.outcomes import TCP, UDP, is_failed, is_unanswered, port_of
from tocsin.events import Row, Rows
from tocsin.methods.addresses import is_inside
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import BUCKET, MAJORITY, SIGHTING, count_near, sight, tally, try_alarm, vote

VERSION = 1
PROBED_HOST, FLOOD, BEACON, ONE_WAY_SENSOR = 1, 2, 4, 8
ATTACKS = PROBED_HOST | FLOOD | BEACON

# A fast scan also leaves many TCP attempts unanswered. Only those at a port with this lead are a flood.
FLOODED_PORT_LEAD = 8
# A target that so many inside hosts check in with in a day is a service, or else an epidemic.
POPULAR_SOURCES, DAY = 5, 86400

FACTS = np.dtype(
    [
        ("failed_sources", SIGHTING, (16,)),
        ("failed_ports", SIGHTING, (16,)),
        ("traffic", BUCKET, (6,)),
        ("busiest_port", MAJORITY),
        ("busiest_source", MAJORITY),
        ("has_answered", "<u8"),
        ("visitors", SIGHTING, (POPULAR_SOURCES,)),
        ("clients", CLIENT, (4,)),
    ]
)
ALARMS = np.dtype(
    [
        ("trail", TRAIL),
        ("probed_host", SIGHTING, (2,)),
        ("flood", SIGHTING, (2,)),
        ("beacon", SIGHTING, (4,)),
        ("one_way_sensor", SIGHTING, (2,)),
    ]
)
FEATURES = np.dtype(
    [
        (name, "<f4")
        for name in (
            "failed_sources",
            "failed_ports",
            "flows",
            "unanswered",
            "source_lead",
            "is_flooding",
            "is_unheard",
            "visitors",
            "interval",
            "request_bytes",
            "on_time",
            "exact",
            "run",
        )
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
    beacon_check_ins: int
    beacon_on_time: int
    beacon_run: int
    cooldown: int
    long_cooldown: int


@compiled
def _source_key(flow: Row, home: Rows) -> int:
    return short_hash(flow.src_ip[0], source_low_half(flow.src_ip, home))


@compiled
def _observe_probes(facts: Row, flow: Row, window: int, home: Rows, features: Row) -> None:
    at = int(flow.time)
    sight(facts.failed_sources, _source_key(flow, home), at)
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
    facts.has_answered |= flow.dst_packets > 0
    # Clients do not go on sending well-formed requests to a server that has never answered one.
    features.is_unheard = flow.protocol == UDP and len(flow.service) > 0 and not facts.has_answered
    features.flows, features.unanswered = tally(facts.traffic, int(flow.time), window, flooding)


@compiled
def _client_key(flow: Row) -> int:
    return short_hash(short_hash(flow.src_ip[0], flow.src_ip[1]), port_of(flow))


@compiled
def _observe_client(facts: Row, flow: Row, limits: Limits, features: Row) -> None:
    sight(facts.visitors, short_hash(flow.src_ip[0], flow.src_ip[1]), int(flow.time))
    features.visitors = count_near(facts.visitors, int(flow.time), DAY)
    observe_check_in(facts.clients, flow, _client_key(flow), limits.beacon_check_ins, features)


@compiled
def observe(
    flows: Rows,
    slots: Any,
    fresh: Any,
    table: Rows,
    limits: Limits,
    home: Rows,
    one_way: NDArray[np.bool_],
    matrix: Rows,
) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, facts = flows[event], table[slots[event]]
        if is_failed(flow, False):
            _observe_probes(facts, flow, limits.probe_window, home, matrix[event])
        if _expects_answer(flow, one_way):
            _observe_traffic(facts, flow, limits.flood_window, matrix[event])
        if is_check_in(flow) and is_inside(flow.src_ip, home):
            _observe_client(facts, flow, limits, matrix[event])


@compiled
def _is_probed(features: Row, limits: Limits) -> bool:
    return bool(features.failed_sources >= limits.probe_sources and features.failed_ports >= limits.probe_ports)


@compiled
def _is_flood(features: Row, limits: Limits) -> bool:
    heavy = features.is_flooding and features.unanswered >= limits.flood_flows
    return bool(heavy and features.unanswered >= limits.flood_share * features.flows)


@compiled
def _is_beacon(flow: Row, features: Row, limits: Limits, home: Rows) -> bool:
    if features.on_time < limits.beacon_on_time and features.run < limits.beacon_run:
        return False
    if not is_inside(flow.dst_ip, home):
        return True
    # Monitoring at home polls by an exact timer, and mostly in the clear. A relay of control traffic does not.
    encrypted = flow.service == b"ssl" or flow.service == b"tls"
    return bool(encrypted and features.visitors < POPULAR_SOURCES and 2 * features.exact < limits.beacon_check_ins)


@compiled
def _alarm(alarms: Row, flow: Row, tripped: int, limits: Limits) -> int:
    at, fired = int(flow.time), 0
    if tripped & PROBED_HOST and try_alarm(alarms.probed_host, 1, at, limits.cooldown):
        fired |= PROBED_HOST
    if tripped & FLOOD and try_alarm(alarms.flood, 1, at, limits.cooldown):
        fired |= FLOOD
    if tripped & BEACON and try_alarm(alarms.beacon, _client_key(flow), at, limits.long_cooldown):
        fired |= BEACON
    if tripped & ONE_WAY_SENSOR and try_alarm(alarms.one_way_sensor, 1, at, limits.long_cooldown):
        fired |= ONE_WAY_SENSOR
    return fired


@compiled
def decide(
    flows: Rows,
    slots: Any,
    fresh: Any,
    table: Rows,
    limits: Limits,
    home: Rows,
    matrix: Rows,
    outcomes: Rows,
    trails: Rows,
) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, alarms, features, outcome = flows[event], table[slots[event]], matrix[event], outcomes[event]
        outcome.tripped = limits.enabled & (
            PROBED_HOST * _is_probed(features, limits)
            | (ONE_WAY_SENSOR if features.is_unheard else FLOOD) * _is_flood(features, limits)
            | BEACON * _is_beacon(flow, features, limits, home)
        )
        if outcome.tripped:
            outcome.fired = _alarm(alarms, flow, outcome.tripped, limits)
        if outcome.fired:
            copy_trail(alarms.trail, trails[event])
        evidence_for = (
            PROBED_HOST * (features.failed_sources > 0)
            | (FLOOD | ONE_WAY_SENSOR) * (features.is_flooding > 0)
            | BEACON * (features.visitors > 0)
        )
        if evidence_for:
            extend_trail(alarms.trail, flow, evidence_for)
