"""What became of a flow, judged from whichever fields its log has."""

from tocsin.events import Row
from tocsin.events.flows import STATES
from tocsin.methods.compiled import compiled

ICMP, TCP, UDP = 1, 6, 17
_NO_STATE, _S0, _REJ, _RSTOS0, _SH = map(STATES.index, (None, "S0", "REJ", "RSTOS0", "SH"))
_ESTABLISHED = tuple(map(STATES.index, ("S1", "SF", "S2", "S3", "RSTO", "RSTR")))


@compiled
def port_of(flow: Row) -> int:
    return int(flow.dst_port) if flow.dst_port > 0 and flow.protocol != ICMP else 0


@compiled
def is_conversation(flow: Row) -> bool:
    """It was opened and answered in the sensor's sight."""
    if flow.state == _NO_STATE:
        return bool(flow.protocol != ICMP and flow.dst_packets > 0)
    return bool(flow.state in _ESTABLISHED and flow.src_packets != 0)


@compiled
def hides_replies(flow: Row) -> bool:
    """TCP that carried data with no reply in sight. It was answered, along a path that the sensor misses."""
    if flow.protocol != TCP or flow.dst_packets != 0 or not 0 < flow.src_bytes <= 9000 * flow.src_packets:
        return False
    return bool(flow.src_packets > 10 or (flow.src_packets >= 3 and flow.src_bytes > 100 * flow.src_packets))


@compiled
def is_one_sided(flow: Row) -> bool:
    return bool(hides_replies(flow) or (flow.src_packets == 0 and flow.dst_packets > 0))


@compiled
def is_unanswered(flow: Row) -> bool:
    """Nothing came back but, at most, a refusal."""
    return bool((flow.dst_packets == 0 or flow.state in (_S0, _REJ)) and not hides_replies(flow))


@compiled
def is_attempt(flow: Row) -> bool:
    """A TCP connection or a ping. Much UDP expects no answer, so its silence says nothing."""
    return bool(flow.protocol == TCP or (flow.protocol == ICMP and flow.src_port in (8, 128)))


@compiled
def is_failed(flow: Row, one_sided_sensor: bool) -> bool:
    """An attempt that was refused or never answered.

    A client that sends only SYNs has had no answer, so that much shows even to a sensor of one direction.
    """
    if flow.protocol == TCP and flow.state in (_S0, _REJ):
        return not hides_replies(flow)
    if flow.protocol == TCP and flow.state != _NO_STATE:
        return bool(flow.state in (_SH, _RSTOS0) and not (one_sided_sensor or flow.src_packets > 3))
    return is_attempt(flow) and is_unanswered(flow) and not one_sided_sensor
