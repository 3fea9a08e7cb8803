"""AWS VPC flow logs, as text or as JSON. A record covers one direction, so it shows no answer."""

import re
from collections.abc import Sequence
from typing import Any

from tocsin.events import Flow
from tocsin.events.rows import ABSENT, Time
from tocsin.formats.codes import CODES, epoch_seconds
from tocsin.formats.outcomes import Ignored, Rejected
from tocsin.formats.shapes import Field, Format, Shape, kinds

_DEFAULT_COLUMNS = (
    "version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport", "protocol",
    "packets", "bytes", "start", "end", "action", "log-status",
)  # fmt: skip
_DEFAULT_ROW = re.compile(r"\d\d? \S+ \S+( \S+){7} \d+ \d+ (ACCEPT|REJECT|-) (OK|NODATA|SKIPDATA)(?= |$)")
_NAMES = {
    "src_ip": "srcaddr",
    "dst_ip": "dstaddr",
    "src_port": "srcport",
    "dst_port": "dstport",
    "protocol": "protocol",
    "src_packets": "packets",
    "src_bytes": "bytes",
}


def _present(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None and choice not in ABSENT), None)


def _flow(record: Any) -> Flow:
    if record.status in ("NODATA", "SKIPDATA"):
        raise Ignored(f"an AWS {record.status} record holds no flow")
    # Behind a NAT gateway or on a secondary address, only the pkt- fields name the real ends.
    src_ip, dst_ip = _present(record.packet_src, record.src_ip), _present(record.packet_dst, record.dst_ip)
    if src_ip is None or dst_ip is None or record.protocol is None:
        raise Rejected("srcaddr, dstaddr or protocol is missing, but every flow needs them")
    start = epoch_seconds(record.time)
    has_ports = CODES["protocol"][record.protocol] != CODES["protocol"]["icmp"]
    return Flow(
        time=start,
        src_ip=src_ip,
        dst_ip=dst_ip,
        protocol=record.protocol,
        src_port=record.src_port if has_ports else None,
        dst_port=record.dst_port if has_ports else None,
        state="REJ" if record.action == "REJECT" else None,
        duration=None if record.end is None else max(epoch_seconds(record.end) - start, 0),
        src_bytes=record.src_bytes,
        src_packets=record.src_packets,
    )


def _shape(dash: str) -> Shape:
    return Shape(
        (
            *(Field(name, (key,), kinds(Flow)[name]) for name, key in _NAMES.items()),
            Field("time", ("start",), Time, required=True),
            Field("end", ("end",), Time),
            Field("action", ("action",), str),
            Field("status", (f"log{dash}status",), str),
            Field("packet_src", (f"pkt{dash}srcaddr",), str),
            Field("packet_dst", (f"pkt{dash}dstaddr",), str),
        ),
        finish=_flow,
        columns=("time", "src_ip", "dst_ip", "protocol"),
    )


_DASHED, _UNDERSCORED = _shape("-"), _shape("_")


class AwsVpc(Format):
    name = "aws-vpc"
    tables = (_DASHED,)

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        if "start" not in document:
            return None
        if "log-status" in document or "pkt-srcaddr" in document:
            return _DASHED
        return _UNDERSCORED if document.keys() & {"srcaddr", "log_status", "pkt_srcaddr"} else None

    def usual_columns(self, line: str) -> tuple[str, Sequence[str]] | None:
        if not _DEFAULT_ROW.match(line):
            return None
        return " ", [*_DEFAULT_COLUMNS, *[""] * (line.count(" ") + 1 - len(_DEFAULT_COLUMNS))]
