"""What became of a flow, judged from whichever fields its log has."""

from tocsin.events import STATES, Row
from tocsin.methods.compiled import compiled

ICMP, TCP, UDP = 1, 6, 17
_NO_STATE, _S0, _REJ, _RSTOS0, _SH = map(STATES.index, (None, "S0", "REJ", "RSTOS0", "SH"))


@compiled
def port_of(flow: Row) -> int:
    return int(flow.dst_port) if flow.dst_port > 0 and flow.protocol != ICMP else 0


@compiled
def is_unanswered(flow: Row) -> bool:
    """Nothing came back but, at most, a refusal."""
    return bool(flow.dst_packets == 0 or flow.state == _S0 or flow.state == _REJ)


@compiled
def is_attempt(flow: Row) -> bool:
    """A TCP connection or a ping. Much UDP expects no answer, so its silence says nothing."""
    return bool(flow.protocol == TCP or (flow.protocol == ICMP and flow.src_port in (8, 128)))


@compiled
def is_failed(flow: Row) -> bool:
    """An attempt that was refused or never answered."""
    if flow.protocol != TCP or flow.state == _NO_STATE:
        return is_attempt(flow) and is_unanswered(flow)
    # A sensor that sees one direction logs whole conversations as SH or RSTOS0; a probe is a few packets.
    brief = not flow.src_packets > 3
    return bool(flow.state in (_S0, _REJ) or (flow.state in (_SH, _RSTOS0) and brief))
