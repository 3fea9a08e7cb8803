"""The compiled half of the source view: what each address has been doing, and which rules that trips."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.network.addresses import is_inside
from tocsin.detectors.network.evidence import TRAIL, copy_trail, extend_trail
from tocsin.detectors.network.outcomes import TCP, UDP, is_attempt, is_failed, is_unanswered, port_of
from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import SIGHTING, count_ones, distance, shift_in, sight, try_alarm

VERSION = 1
PORT_SCAN, FAILED_RETRIES, FLOW_MODEL = 1, 2, 4

_PEER = np.dtype([("last", SIGHTING), ("attempts", "<u4"), ("failures", "<u4")])
FACTS = np.dtype(
    [
        ("attempts", "<u4"),  # Counted up to 32.
        ("failures", "<u4"),  # A history of those attempts.
        ("failed_targets", SIGHTING, (32,)),  # Keys are 16 bits of the host's hash, then the port.
        ("peers", _PEER, (6,)),  # Targets at which an attempt has failed, each with its own history.
    ]
)
ALARMS = np.dtype(
    [
        ("trail", TRAIL),
        ("suspicious", "<u8"),  # A history of the model's verdicts.
        ("port_scan", SIGHTING, (2,)),
        ("failed_retries", SIGHTING, (4,)),
        ("flow_model", SIGHTING, (2,)),
    ]
)

DESCRIPTIONS = {
    "is_tcp": "the flow is TCP",
    "is_udp": "the flow is UDP",
    "is_failed": "the attempt failed",
    "is_unanswered": "the flow went unanswered",
    "duration": "seconds that the flow lasted",
    "src_packets": "packets sent",
    "dst_packets": "packets received",
    "failed_share": "share of recent attempts that failed",
    "failed_targets": "targets probed in vain",
    "failed_ports": "ports probed in vain on this host",
    "failed_hosts": "hosts probed in vain on this port",
    "peer_attempts": "recent attempts at this target",
    "peer_failures": "recent failures at this target",
}
FEATURES = np.dtype([(name, "<f4") for name in DESCRIPTIONS])


class Limits(NamedTuple):
    """The settings, in a form that compiled code can read."""

    enabled: int
    scan_targets: int
    scan_window: int
    scan_share: float
    retry_attempts: int
    retry_share: float
    retry_gap: int
    model_flows: int
    cooldown: int
    outside_cooldown: int


@compiled
def _target_key(flow: Row) -> int:
    return max(short_hash(flow.dst_ip[0], flow.dst_ip[1]) >> 16, 1) << 16 | port_of(flow)


@compiled
def _observe_targets(targets: Rows, flow: Row, window: int, features: Row) -> None:
    key, at = _target_key(flow), int(flow.time)
    if features.is_failed:
        sight(targets, key, at)
    near, same_host, same_port = 0, 0, 0
    for slot in range(len(targets)):
        is_near = distance(targets[slot], at) <= window
        near += is_near
        same_host += is_near & (targets[slot].key >> 16 == key >> 16)
        same_port += is_near & (targets[slot].key & 0xFFFF == key & 0xFFFF)
    features.failed_targets, features.failed_ports, features.failed_hosts = near, same_host, same_port


@compiled
def _spare_peer(peers: Rows, at: int, gap: int) -> int:
    """The slot with the least to lose, so that a scan cannot push out the target that is being retried."""
    chosen, least = 0, (0, 0)
    for slot in range(len(peers)):
        apart = distance(peers[slot].last, at)
        worth = (int(np.int64(peers[slot].attempts)) if apart <= gap else 0, -apart)
        if slot == 0 or worth < least:
            chosen, least = slot, worth
    return chosen


@compiled
def _observe_peer(peers: Rows, flow: Row, limits: Limits, features: Row) -> None:
    key, at, found = _target_key(flow), int(flow.time), -1
    for slot in range(len(peers)):
        if peers[slot].last.key == key and distance(peers[slot].last, at) <= limits.retry_gap:
            found = slot
    if found < 0:
        if not features.is_failed:
            return
        found = _spare_peer(peers, at, limits.retry_gap)
        peer = peers[found]
        peer.last.key, peer.last.at, peer.attempts, peer.failures = key, at, 0, 0
    peer = peers[found]
    peer.last.at = max(peer.last.at, at)
    peer.attempts = min(peer.attempts + 1, 32)
    peer.failures = shift_in(peer.failures, features.is_failed > 0)
    features.peer_attempts = min(peer.attempts, limits.retry_attempts)
    features.peer_failures = count_ones(peer.failures, limits.retry_attempts)


@compiled
def observe(flows: Rows, slots: Any, fresh: Any, table: Rows, limits: Limits, matrix: Rows) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, facts, features = flows[event], table[slots[event]], matrix[event]
        features.is_tcp, features.is_udp = flow.protocol == TCP, flow.protocol == UDP
        features.is_failed, features.is_unanswered = is_failed(flow), is_unanswered(flow)
        features.duration = flow.duration
        features.src_packets, features.dst_packets = flow.src_packets, flow.dst_packets
        if is_attempt(flow):
            facts.attempts = min(facts.attempts + 1, 32)
            facts.failures = shift_in(facts.failures, features.is_failed > 0)
        features.failed_share = count_ones(facts.failures, 32) / max(facts.attempts, 1)
        _observe_targets(facts.failed_targets, flow, limits.scan_window, features)
        if flow.protocol == TCP:
            _observe_peer(facts.peers, flow, limits, features)


@compiled
def _is_port_scan(features: Row, limits: Limits) -> bool:
    wide = features.failed_targets >= limits.scan_targets
    return bool(features.is_failed and wide and features.failed_share >= np.float32(limits.scan_share))


@compiled
def _is_failed_retry(features: Row, limits: Limits) -> bool:
    enough = features.peer_attempts >= limits.retry_attempts
    return bool(
        features.is_failed and enough and features.peer_failures / limits.retry_attempts >= limits.retry_share
    )


@compiled
def _alarm(alarms: Row, flow: Row, tripped: int, cooldown: int) -> int:
    at, fired = int(flow.time), 0
    if tripped & PORT_SCAN and try_alarm(alarms.port_scan, 1, at, cooldown):
        fired |= PORT_SCAN
    if tripped & FAILED_RETRIES and try_alarm(alarms.failed_retries, _target_key(flow), at, cooldown):
        fired |= FAILED_RETRIES
    if tripped & FLOW_MODEL and try_alarm(alarms.flow_model, 1, at, cooldown):
        fired |= FLOW_MODEL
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
    suspicious: NDArray[np.bool_],
    outcomes: Rows,
    trails: Rows,
) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, alarms, features, outcome = flows[event], table[slots[event]], matrix[event], outcomes[event]
        alarms.suspicious = shift_in(alarms.suspicious, suspicious[event])
        sustained = suspicious[event] and count_ones(alarms.suspicious, 32) >= limits.model_flows
        outcome.tripped = limits.enabled & (
            PORT_SCAN * _is_port_scan(features, limits)
            | FAILED_RETRIES * _is_failed_retry(features, limits)
            | FLOW_MODEL * sustained
        )
        if outcome.tripped:
            cooldown = limits.cooldown if is_inside(flow.src_ip, home) else limits.outside_cooldown
            outcome.fired = _alarm(alarms, flow, outcome.tripped, cooldown)
        if outcome.fired:
            copy_trail(alarms.trail, trails[event])
        evidence_for = (PORT_SCAN | FAILED_RETRIES) * (features.is_failed > 0) | FLOW_MODEL * suspicious[
            event
        ]
        if evidence_for:
            extend_trail(alarms.trail, flow, evidence_for)
