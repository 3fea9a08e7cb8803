"""The compiled half of the source view: what each address has been doing, and which rules that trips."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.network.addresses import is_group
from tocsin.detectors.network.evidence import TRAIL, copy_trail, extend_trail
from tocsin.detectors.network.outcomes import (
    TCP,
    UDP,
    is_attempt,
    is_conversation,
    is_failed,
    is_one_sided,
    is_unanswered,
    port_of,
)
from tocsin.detectors.network.uploads import (
    UPLOADS,
    UploadLimits,
    is_download,
    is_upload,
    observe_download,
    observe_upload,
)
from tocsin.events import Row, Rows
from tocsin.methods.addresses import is_inside
from tocsin.methods.calibration import CALIBRATION, use_model, warm_up
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import SIGHTING, count_near, count_ones, distance, is_near, shift_in, sight, try_alarm

VERSION = 1
PORT_SCAN, FAILED_RETRIES, FLOW_MODEL, EXFILTRATION, ONE_WAY_SENSOR = 1, 2, 4, 8, 16
ATTACKS = PORT_SCAN | FAILED_RETRIES | FLOW_MODEL | EXFILTRATION

# A sensor is blind in one direction if so many of a source's last conversations show only one.
ONE_SIDED_FLOWS, ONE_SIDED_AMONG = 12, 16
RETRANSMISSION_SECONDS = 130

_PEER = np.dtype([("last", SIGHTING), ("attempts", "<u2"), ("src_port", "<u2"), ("failures", "<u4")])
FACTS = np.dtype(
    [
        ("attempts", "<u4"),  # Counted up to 32.
        ("failures", "<u4"),  # A history of those attempts.
        ("one_sided", "<u8"),  # A history of conversations.
        ("uploads", UPLOADS),
        ("failed_targets", SIGHTING, (32,)),  # Keys are 16 bits of the host's hash, then the port.
        ("peers", _PEER, (6,)),  # Targets at which an attempt has failed, each with its own history.
    ]
)
ALARMS = np.dtype(
    [
        ("trail", TRAIL),
        ("suspicious", "<u8"),  # A history of the model's verdicts.
        ("calibration", CALIBRATION),
        ("exfiltration", SIGHTING, (2,)),
        ("one_way_sensor", SIGHTING, (2,)),
        ("port_scan", SIGHTING, (2,)),
        ("failed_retries", SIGHTING, (4,)),
        ("flow_model", SIGHTING, (2,)),
    ]
)

# What the model may see: nothing here gives away an address, the clock or the direction.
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
FEATURES = np.dtype(
    [(name, "<f4") for name in (*DESCRIPTIONS, "is_repeat", "one_sided", "uploaded", "usual_upload", "upload_limit")]
)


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
    outside_model_flows: int
    warm_up_flows: int
    warm_up_outliers: float
    uploads: UploadLimits
    cooldown: int
    long_cooldown: int


class Verdicts(NamedTuple):
    """The model's part in a batch."""

    scores: NDArray[np.float32]
    model: int
    population_threshold: float
    least_threshold: float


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
        counts = distance(targets[slot], at) <= window
        near += counts
        same_host += counts & (targets[slot].key >> 16 == key >> 16)
        same_port += counts & (targets[slot].key & 0xFFFF == key & 0xFFFF)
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
    src_port = int(flow.src_port) if flow.src_port > 0 else 0
    # Zeek gives up on a SYN after five seconds, and logs each later retransmission as a flow of its own.
    same_socket = peer.attempts > 0 and src_port > 0 and peer.src_port == src_port
    features.is_repeat = same_socket and features.is_failed > 0 and distance(peer.last, at) <= RETRANSMISSION_SECONDS
    if not features.is_repeat:
        peer.last.at, peer.src_port = max(peer.last.at, at), src_port
        peer.attempts = min(peer.attempts + 1, 32)
        peer.failures = shift_in(peer.failures, features.is_failed > 0)
    features.peer_attempts = min(peer.attempts, limits.retry_attempts)
    features.peer_failures = count_ones(peer.failures, limits.retry_attempts)


@compiled
def _leaves_home(flow: Row, home: Rows) -> bool:
    return not (is_inside(flow.dst_ip, home) or is_group(flow.dst_ip))


@compiled
def observe(flows: Rows, slots: Any, fresh: Any, table: Rows, limits: Limits, home: Rows, matrix: Rows) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
            table[slots[event]].uploads.first_seen = int(flows[event].time)
        flow, facts, features = flows[event], table[slots[event]], matrix[event]
        if is_one_sided(flow) or is_conversation(flow):
            facts.one_sided = shift_in(facts.one_sided, is_one_sided(flow))
        features.one_sided = count_ones(facts.one_sided, ONE_SIDED_AMONG)
        features.is_tcp, features.is_udp = flow.protocol == TCP, flow.protocol == UDP
        features.is_failed = is_failed(flow, features.one_sided >= ONE_SIDED_FLOWS)
        features.is_unanswered = is_unanswered(flow)
        features.duration = flow.duration
        features.src_packets, features.dst_packets = flow.src_packets, flow.dst_packets
        if is_attempt(flow):
            facts.attempts = min(facts.attempts + 1, 32)
            facts.failures = shift_in(facts.failures, features.is_failed > 0)
        features.failed_share = count_ones(facts.failures, 32) / max(facts.attempts, 1)
        _observe_targets(facts.failed_targets, flow, limits.scan_window, features)
        if flow.protocol == TCP:
            _observe_peer(facts.peers, flow, limits, features)
        if is_upload(flow) and is_inside(flow.src_ip, home) and _leaves_home(flow, home):
            observe_upload(facts.uploads, flow, _target_key(flow), limits.uploads, features)
        elif is_download(flow):
            observe_download(facts.uploads, flow, _target_key(flow))


@compiled
def _is_port_scan(features: Row, limits: Limits) -> bool:
    wide = features.failed_targets >= limits.scan_targets
    return bool(features.is_failed and wide and features.failed_share >= np.float32(limits.scan_share))


@compiled
def _is_failed_retry(features: Row, limits: Limits) -> bool:
    enough = features.peer_attempts >= limits.retry_attempts
    return bool(features.is_failed and enough and features.peer_failures / limits.retry_attempts >= limits.retry_share)


@compiled
def _tripped_rules(flow: Row, features: Row, limits: Limits) -> int:
    return limits.enabled & int(
        PORT_SCAN * _is_port_scan(features, limits)
        | FAILED_RETRIES * _is_failed_retry(features, limits)
        | EXFILTRATION * (0 < features.upload_limit <= features.uploaded)
        | ONE_WAY_SENSOR * (features.one_sided >= ONE_SIDED_FLOWS and is_one_sided(flow))
    )


@compiled
def _threshold(calibration: Row, score: float, clean: bool, verdicts: Verdicts, limits: Limits) -> float:
    """The source's own threshold once its warm-up is over, and the population's until then."""
    use_model(calibration, verdicts.model)
    if calibration.threshold:
        return float(max(calibration.threshold, verdicts.least_threshold))
    if clean and limits.warm_up_flows:
        warm_up(calibration, score, limits.warm_up_flows, limits.warm_up_outliers)
    return verdicts.population_threshold


@compiled
def _alarm(alarms: Row, flow: Row, tripped: int, run: int, inside: bool, limits: Limits) -> int:
    at, fired, cooldown = int(flow.time), 0, limits.cooldown if inside else limits.long_cooldown
    if tripped & PORT_SCAN and try_alarm(alarms.port_scan, 1, at, cooldown):
        fired |= PORT_SCAN
    if tripped & FAILED_RETRIES and try_alarm(alarms.failed_retries, _target_key(flow), at, cooldown):
        fired |= FAILED_RETRIES
    persistent = inside or run >= limits.outside_model_flows
    if tripped & FLOW_MODEL and persistent and try_alarm(alarms.flow_model, 1, at, cooldown):
        fired |= FLOW_MODEL
    if tripped & EXFILTRATION and not count_near(alarms.exfiltration, at, cooldown):
        fired |= EXFILTRATION * try_alarm(alarms.exfiltration, _target_key(flow), at, cooldown)
    if tripped & ONE_WAY_SENSOR and inside and try_alarm(alarms.one_way_sensor, 1, at, limits.long_cooldown):
        fired |= ONE_WAY_SENSOR
    return fired


@compiled
def _under_suspicion(alarms: Row, flow: Row, limits: Limits) -> int:
    """While a finding names a target, every flow to it is evidence: most of all one that gets through at last."""
    if not (alarms.failed_retries[0].key or alarms.exfiltration[0].key):
        return 0
    key, at = _target_key(flow), int(flow.time)
    retried = is_near(alarms.failed_retries, key, at, limits.cooldown)
    return FAILED_RETRIES * retried | EXFILTRATION * is_near(alarms.exfiltration, key, at, limits.cooldown)


@compiled
def decide(
    flows: Rows,
    slots: Any,
    fresh: Any,
    table: Rows,
    limits: Limits,
    home: Rows,
    matrix: Rows,
    verdicts: Verdicts,
    outcomes: Rows,
    trails: Rows,
) -> None:
    for event in range(len(flows)):
        if fresh[event]:
            table[slots[event]] = table[-1]
        flow, alarms, features, outcome = flows[event], table[slots[event]], matrix[event], outcomes[event]
        score, tripped = verdicts.scores[event], _tripped_rules(flow, features, limits)
        outcome.threshold = _threshold(alarms.calibration, score, not tripped, verdicts, limits)
        # The model was trained on flows that show both directions.
        suspicious = score >= outcome.threshold and features.one_sided < ONE_SIDED_FLOWS and not features.is_repeat
        if not features.is_repeat:
            alarms.suspicious = shift_in(alarms.suspicious, suspicious)
        outcome.run = count_ones(alarms.suspicious, 32)
        outcome.tripped = tripped | limits.enabled & FLOW_MODEL * (suspicious and outcome.run >= limits.model_flows)
        if outcome.tripped:
            outcome.fired = _alarm(alarms, flow, outcome.tripped, outcome.run, is_inside(flow.src_ip, home), limits)
        outcome.tripped |= _under_suspicion(alarms, flow, limits)
        if outcome.fired:
            copy_trail(alarms.trail, trails[event])
        evidence_for = (
            (PORT_SCAN | FAILED_RETRIES) * (features.is_failed > 0)
            | FLOW_MODEL * suspicious
            | EXFILTRATION * (features.upload_limit > 0)
            | ONE_WAY_SENSOR * is_one_sided(flow)
        )
        if evidence_for:
            extend_trail(alarms.trail, flow, evidence_for)
