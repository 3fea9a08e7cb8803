"""Zeek's conn log, as a table or as JSON."""

from collections.abc import Collection, Sequence
from typing import Any

from tocsin.events import Flow
from tocsin.events.flows import STATES
from tocsin.formats.outcomes import Ignored, shown
from tocsin.formats.shapes import Format, Shape, guard, native_fields

_NAMES = {
    "time": "ts",
    "src_ip": "id.orig_h",
    "src_port": "id.orig_p",
    "dst_ip": "id.resp_h",
    "dst_port": "id.resp_p",
    "protocol": "proto",
    "service": "service",
    "duration": "duration",
    "src_bytes": "orig_bytes",
    "dst_bytes": "resp_bytes",
    "state": "conn_state",
    "src_packets": "orig_pkts",
    "dst_packets": "resp_pkts",
}
_DEFAULT_COLUMNS = (
    "ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service", "duration",
    "orig_bytes", "resp_bytes", "conn_state", "local_orig", "local_resp", "missed_bytes", "history",
    "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes", "tunnel_parents",
)  # fmt: skip

# Corelight's conn_long is left out: it repeats connections that conn reports when they end.
_CONN_LOGS = ("conn", "conn_red")
_LOG_NAME_KEYS = ("_path", "@stream")
_ONLY_IN_CONN = frozenset(["conn_state", "history", "orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts"])
_IN_CONN = frozenset([*_DEFAULT_COLUMNS, "id", *(name.replace(".", "_") for name in _DEFAULT_COLUMNS)])
_IN_ANY_LOG = frozenset(
    [
        "uid",
        "uids",
        "fuid",
        "id.orig_h",
        "id_orig_h",
        "peer",
        "fingerprint",
        "software_type",
        "port_num",
        "location",
        "san_dns",
        "mac",
    ]
)


def _shape(scope: str | None) -> Shape:
    """Zeek writes `id.orig_h`, or `id_orig_h` if so configured; some shippers nest the two parts."""
    paths = {name: (key.replace(".", scope),) if scope else tuple(key.split(".")) for name, key in _NAMES.items()}
    return Shape(
        native_fields(Flow, paths),
        guards=(
            guard(("conn_state",), STATES[1:], required=True),
            *(guard((key,), _CONN_LOGS, required=False) for key in _LOG_NAME_KEYS),
        ),
    )


_SHAPES = {"id.orig_h": _shape("."), "id_orig_h": _shape("_"), "id": _shape(None)}
_TAGGED = {(log, key): shape.under(log) for log in _CONN_LOGS for key, shape in _SHAPES.items()}


def _source_key(document: dict[str, Any]) -> str:
    return next((key for key in _SHAPES if key in document), "id.orig_h")


def _is_conn(keys: Collection[str]) -> bool:
    return not _ONLY_IN_CONN.isdisjoint(keys) or ("proto" in keys and _IN_CONN.issuperset(keys))


class Zeek(Format):
    name = "zeek"
    tables = (_SHAPES["id.orig_h"],)

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        if "ts" not in document and "conn_state" not in document:
            return self._tagged(document)
        log = next((document[key] for key in _LOG_NAME_KEYS if key in document), None)
        if log is not None and log not in _CONN_LOGS:
            raise Ignored(f"Zeek's {shown(log)} log holds no flows")
        if log or (_is_conn(document) and not _SHAPES.keys().isdisjoint(document)):
            return _SHAPES[_source_key(document)]
        if not _IN_ANY_LOG.isdisjoint(document):
            raise Ignored("a Zeek log other than conn holds no flows")
        return None

    def _tagged(self, document: dict[str, Any]) -> Shape | None:
        """Zeek's Kafka plugin nests each record under the name of its log."""
        for log in _CONN_LOGS:
            if isinstance(record := document.get(log), dict):
                return _TAGGED[log, _source_key(record)]
        if len(document) == 1:
            ((log, record),) = document.items()
            if isinstance(record, dict) and "ts" in record and (log == "conn_long" or not _is_conn(record)):
                raise Ignored(f"Zeek's {shown(log)} log holds no flows")
        return None

    def usual_columns(self, line: str) -> tuple[str, Sequence[str]] | None:
        cells = line.split("\t")
        if len(cells) < len(_DEFAULT_COLUMNS) - 1 or cells[_DEFAULT_COLUMNS.index("conn_state")] not in STATES:
            return None
        columns = list(_DEFAULT_COLUMNS)
        at = columns.index("local_resp")
        if len(cells) < len(columns) or (cells[at].isdigit() and not cells[at + 1].isdigit()):
            columns.remove("local_resp")  # Added in Bro 2.4.
        return "\t", columns + [""] * (len(cells) - len(columns))

    def other_table(self, columns: Sequence[str]) -> str | None:
        keys = {column.replace(".", "_") for column in columns}
        if not _is_conn(keys) and "ts" in keys and not _IN_ANY_LOG.isdisjoint(keys):
            return "a Zeek log other than conn holds no flows"
        return None
