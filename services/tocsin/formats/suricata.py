"""Flow records of Suricata's EVE log."""

from typing import Any

from tocsin.events import Flow
from tocsin.events.flows import Count, Port, Seconds
from tocsin.events.rows import Time
from tocsin.formats.codes import CODES, epoch_seconds
from tocsin.formats.outcomes import Ignored, shown
from tocsin.formats.shapes import Field, Format, Shape, guard, native_fields

_FIN, _SYN, _RST, _ACK = 0x01, 0x02, 0x04, 0x10
_FLAGS = {f"{flags:02x}": flags for flags in range(256)}


def _tcp_state(client: int, server: int) -> str:
    """Zeek's state for the TCP flags that each side sent."""
    if not client & _SYN:
        return "OTH"
    if not server & _SYN:
        if server & _RST:
            return "REJ"
        if server or client & _ACK:
            return "OTH"  # The client was answered, but the sensor missed it.
        return "RSTOS0" if client & _RST else "SH" if client & _FIN else "S0"
    if client & server & _FIN:
        return "SF"
    if (client | server) & _RST:
        return "RSTO" if client & _RST else "RSTR"
    return "S2" if client & _FIN else "S3" if server & _FIN else "S1"


def _state(record: Any) -> str | None:
    if record.proto == "TCP" and record.client_flags in _FLAGS and record.server_flags in _FLAGS:
        return _tcp_state(_FLAGS[record.client_flags], _FLAGS[record.server_flags])
    if record.proto not in ("TCP", "UDP"):
        return "OTH"
    if record.dst_packets == 0:
        return "S0"
    return "SF" if record.proto == "UDP" and record.dst_packets else None


def _protocol(name: str) -> str:
    try:
        CODES["protocol"][name]
    except ValueError:
        return "unknown"  # Suricata names every IANA protocol, however rare.
    return name


def _flow(record: Any) -> Flow:
    start = epoch_seconds(record.time)
    is_icmp = record.icmp_type is not None
    return Flow(
        time=start,
        src_ip=record.src_ip,
        dst_ip=record.dst_ip,
        protocol=_protocol(record.proto),
        src_port=record.icmp_type if is_icmp else record.src_port,
        dst_port=record.icmp_code if is_icmp else record.dst_port,
        service=None if record.service in ("failed", "unknown") else record.service,
        state=_state(record),
        duration=record.age if record.end is None else max(round(epoch_seconds(record.end) - start, 6), 0),
        src_bytes=record.src_bytes,
        dst_bytes=record.dst_bytes,
        src_packets=record.src_packets,
        dst_packets=record.dst_packets,
    )


_SHAPE = Shape(
    (
        *native_fields(
            Flow,
            {
                "src_ip": ("src_ip",),
                "src_port": ("src_port",),
                "dst_ip": ("dest_ip",),
                "dst_port": ("dest_port",),
                "service": ("app_proto",),
                # The record's own timestamp is when Suricata wrote it.
                "time": ("flow", "start"),
            },
        ),
        Field("proto", ("proto",), str, required=True),
        Field("icmp_type", ("icmp_type",), Port),
        Field("icmp_code", ("icmp_code",), Port),
        Field("src_packets", ("flow", "pkts_toserver"), Count),
        Field("dst_packets", ("flow", "pkts_toclient"), Count),
        Field("src_bytes", ("flow", "bytes_toserver"), Count),
        Field("dst_bytes", ("flow", "bytes_toclient"), Count),
        Field("end", ("flow", "end"), Time),
        Field("age", ("flow", "age"), Seconds),
        Field("client_flags", ("tcp", "tcp_flags_ts"), str),
        Field("server_flags", ("tcp", "tcp_flags_tc"), str),
    ),
    guards=(guard(("event_type",), ["flow"], required=True),),
    finish=_flow,
)


class Suricata(Format):
    name = "suricata"

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        kind = document.get("event_type")
        if kind == "flow" and ("flow" in document or "dest_ip" in document):
            return _SHAPE
        if isinstance(kind, str) and ("flow_id" in document or kind in document):
            raise Ignored(f"Suricata's {shown(kind)} records are not its flow records")
        return None
