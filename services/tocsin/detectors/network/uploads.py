"""How much a host sends out each hour, against the most that it has sent before."""

from typing import NamedTuple

import numpy as np

from tocsin.detectors.network.outcomes import TCP, port_of
from tocsin.events import Row
from tocsin.methods.compiled import compiled

HOUR = 3600
# A heavy hour joins the baseline only this much later, so that an upload cannot raise its own limit by steps.
PROBATION_HOURS = 12
HALF_LIFE_HOURS = 14 * 24
UPLOAD_RATIO = 4
SIZEABLE_BYTES = 100_000
ORIGINS = 4

UPLOADS = np.dtype(
    [
        ("first_seen", "<u4"),
        ("hour", "<u4"),
        ("bytes", "<f4"),  # In that hour.
        ("odd_bytes", "<f4"),  # Of those, in an unknown protocol on a high port.
        ("usual", "<f4"),  # The heaviest earlier hour, fading.
        ("usual_odd", "<f4"),
        ("pending", "<f4"),  # The heaviest hour on probation.
        ("pending_odd", "<f4"),
        ("pending_since", "<u4"),
        ("destination", "<u4"),  # That most of this hour's bytes went to, if any did.
        ("lead", "<f8"),  # Its bytes, less all others'.
        ("origins", "<u4", (ORIGINS,)),  # Of the latest large downloads, the newest first.
        ("fetched", "<f4", (ORIGINS,)),  # From each, and not yet set against an upload.
    ]
)


class UploadLimits(NamedTuple):
    least_bytes: float
    least_odd_bytes: float
    learning_bytes: float
    learning_seconds: int
    factor: float


@compiled
def is_upload(flow: Row) -> bool:
    # A log of one direction shows a server's replies as flows of their own, from its lower port.
    server_ports = 1024 if flow.dst_bytes >= 0 else 32768
    reply = flow.src_port < min(server_ports, flow.dst_port) and flow.dst_port >= 1024
    return bool(flow.src_bytes >= 1000 and not flow.src_bytes < UPLOAD_RATIO * flow.dst_bytes and not reply)


@compiled
def _hourly_bytes(flow: Row) -> float:
    # Zeek counts bytes by sequence numbers, which a stray packet can move by gigabytes.
    size = min(flow.src_bytes, flow.src_packets * 65535) if flow.src_packets >= 0 else flow.src_bytes
    return float(size * HOUR / flow.duration if flow.duration > HOUR else size)


@compiled
def _begin_hour(uploads: Row, hour: int, learning: bool, limits: UploadLimits) -> None:
    fading = 0.5 ** (min(abs(hour - int(np.int64(uploads.hour))), 24) / HALF_LIFE_HOURS)
    uploads.usual, uploads.usual_odd = uploads.usual * fading, uploads.usual_odd * fading
    if uploads.pending == 0:
        uploads.pending_since = uploads.hour
    uploads.pending = max(uploads.pending, uploads.bytes)
    uploads.pending_odd = max(uploads.pending_odd, uploads.odd_bytes)
    light = uploads.pending < limits.least_bytes and uploads.pending_odd < limits.least_odd_bytes
    if light or learning or abs(hour - int(np.int64(uploads.pending_since))) >= PROBATION_HOURS:
        uploads.usual = max(uploads.usual, uploads.pending)
        uploads.usual_odd = max(uploads.usual_odd, uploads.pending_odd)
        uploads.pending, uploads.pending_odd = 0, 0
    uploads.hour, uploads.bytes, uploads.odd_bytes, uploads.lead = hour, 0, 0, 0


@compiled
def is_download(flow: Row) -> bool:
    return bool(flow.dst_bytes >= 1_000_000 and flow.dst_bytes > UPLOAD_RATIO * flow.src_bytes)


@compiled
def observe_download(uploads: Row, flow: Row, origin: int) -> None:
    """Sending back a few times what was fetched is an exchange: a speed test, or a file that was edited."""
    slot = 0
    while slot < ORIGINS - 1 and uploads.origins[slot] != origin:
        slot += 1
    fetched = uploads.fetched[slot] if uploads.origins[slot] == origin else 0
    for later in range(slot, 0, -1):
        uploads.origins[later], uploads.fetched[later] = (
            uploads.origins[later - 1],
            uploads.fetched[later - 1],
        )
    uploads.origins[0], uploads.fetched[0] = origin, fetched + flow.dst_bytes


@compiled
def _unreturned(uploads: Row, destination: int, size: float) -> float:
    for slot in range(ORIGINS):
        if uploads.origins[slot] == destination:
            returned = min(size, UPLOAD_RATIO * uploads.fetched[slot])
            uploads.fetched[slot] -= returned / UPLOAD_RATIO
            return float(size - returned)
    return size


@compiled
def observe_upload(uploads: Row, flow: Row, destination: int, limits: UploadLimits, features: Row) -> None:
    """Sets `uploaded`, `usual_upload` and `upload_limit` for a flow that is sizeable, or part of the main upload."""
    end = flow.time + (flow.duration if flow.duration > 0 else 0)  # Logs are written as flows end.
    hour, last_hour = int(min(end, 2**32 - 1)) // HOUR, int(np.int64(uploads.hour))
    if hour < last_hour - 1 and flow.src_bytes < SIZEABLE_BYTES:
        return  # Too small to give up the present hour's count for.
    if not last_hour - 1 <= hour <= last_hour:
        _begin_hour(uploads, hour, last_hour * HOUR < uploads.first_seen + limits.learning_seconds, limits)
    size = _unreturned(uploads, destination, _hourly_bytes(flow))
    odd = flow.protocol == TCP and port_of(flow) >= 1024 and len(flow.service) == 0 and flow.dst_bytes >= 0
    uploads.bytes += size
    uploads.odd_bytes += size * odd
    learning = abs(end - uploads.first_seen) < limits.learning_seconds
    total, usual = uploads.bytes, uploads.usual
    limit = max(limits.learning_bytes if learning else limits.least_bytes, limits.factor * usual)
    odd_limit = max(limits.least_odd_bytes, limits.factor * uploads.usual_odd)
    if odd and total < limit:
        total, usual, limit = uploads.odd_bytes, uploads.usual_odd, odd_limit
    uploads.lead += size if uploads.destination == destination else -size
    if uploads.lead < 0:
        uploads.destination, uploads.lead = destination, -uploads.lead
    if uploads.destination == destination or size >= SIZEABLE_BYTES:
        features.uploaded, features.usual_upload, features.upload_limit = total, usual, limit
