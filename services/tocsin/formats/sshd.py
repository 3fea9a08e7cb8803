"""sshd and PAM, as syslog lines or as the JSON that journald and log shippers make of them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tocsin.events import Login
from tocsin.events.rows import Name, Text, Time
from tocsin.formats.auth_messages import is_about_logins, read_message
from tocsin.formats.codes import epoch_seconds
from tocsin.formats.outcomes import Ignored, NoRecord, Rejected
from tocsin.formats.shapes import Decode, Field, Format, Path, Shape, guard, lookup
from tocsin.formats.syslog import RFC_3339, RFC_5424, TRADITIONAL, YEARLESS
from tocsin.formats.wall_clock import NO_TIME, WallClock

# A message with no header, as from `journalctl -o cat` or `sshd -e`.
_BARE = re.compile(
    r" *(?:(?:Accepted|Failed|Partial|Postponed) \S+ for |Invalid user |pam_unix\(|PAM \d+ more |Received disconnect "
    r"|Connection (?:closed|reset) by |Disconnect(?:ed from|ing) |Server listening on |error: (?:PAM|maximum))(.*)"
)
_JOURNAL_NOTE = re.compile(r"-- (Boot \w+|Reboot|No entries|(Logs|Journal) begins? at .*) --")
_STAMP = re.compile(rf"(?:<\d{{1,3}}>)?{YEARLESS} ".encode())

# Where journald, rsyslog, Vector, Fluent Bit and Filebeat keep each part. The first that a record has holds.
_PARTS: dict[str, tuple[Any, Sequence[str]]] = {
    "message": (str, ["MESSAGE", "message", "msg"]),
    "program": (
        Text,
        ["SYSLOG_IDENTIFIER", "_COMM", "appname", "programname", "ident", "log.syslog.appname", "syslog.identifier",
         "process.program", "process.name"],
    ),
    "time": (Time, ["__REALTIME_TIMESTAMP", "timereported", "timestamp", "@timestamp", "date"]),
    "host": (Text, ["_HOSTNAME", "hostname", "log.syslog.hostname", "host.hostname", "host.name", "host"]),
    "pid": (Name, ["_PID", "SYSLOG_PID", "procid", "pid", "log.syslog.procid", "process.pid"]),
}  # fmt: skip
_PATHS = {name: [tuple(key.split(".")) for key in keys] for name, (_, keys) in _PARTS.items()}


def _read(time: float, host: Any, program: str | None, pid: Any, message: str | None) -> Any:
    session = None if pid in (None, "-") else f"{host or ''}:{pid}"[-200:]
    return read_message(time, (program or "").rpartition("/")[2], session, message or "")


def _entry(record: Any) -> Any:
    if not is_about_logins(record.program, record.message):
        raise Rejected("its message may be a record in another format")
    return _read(epoch_seconds(record.time), record.host, record.program, record.pid, record.message)


@lru_cache(maxsize=64)
def _shape(paths: tuple[Path | None, ...]) -> Shape:
    found = ((name, path) for name, path in zip(_PARTS, paths, strict=True) if path)
    fields = tuple(Field(name, path, _PARTS[name][0], required=True) for name, path in found)
    # A record that has a part which this one lacks is of another shape.
    lacking = [path for name, own in zip(_PARTS, paths, strict=True) if not own for path in _PATHS[name]]
    guards = tuple(guard(path, [None], required=False) for path in lacking if len(path) == 1 or path[:1] not in lacking)
    return Shape(fields, guards, finish=_entry, native=Login, absent=("host", "pid"))


def _path(document: dict[str, Any], name: str) -> Path | None:
    return next((path for path in _PATHS[name] if isinstance(lookup(document, path), str | int | float)), None)


def last_stamp(lines: Sequence[bytes], clock: WallClock) -> float | None:
    """The time of the last of these lines that states no year."""
    for line in reversed(lines):
        if stamp := _STAMP.match(line):
            with suppress(Rejected):
                return clock.yearless(*(part.decode() for part in stamp.groups()))
    return None


class Sshd(Format):
    name = "sshd"

    def __init__(self, clock: WallClock, is_request: Callable[[str], bool]) -> None:
        """`is_request` tells the syslog lines that are left to the reader of access logs."""
        self._clock, self._is_request = clock, is_request
        self._decoders: list[tuple[re.Pattern[str], Decode]] = [
            (TRADITIONAL, self._traditional),
            (RFC_3339, self._rfc_3339),
            (RFC_5424, self._rfc_5424),
            (_BARE, self._bare),
        ]

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        if not ((message := _path(document, "message")) and (program := _path(document, "program"))):
            return None
        text = str(lookup(document, message))
        if not is_about_logins(str(lookup(document, program)), text) or TRADITIONAL.match(text) or RFC_3339.match(text):
            return None
        if not _path(document, "time"):
            raise Rejected("the entry has no time; keep journald's __REALTIME_TIMESTAMP, or the shipper's timestamp")
        return _shape(tuple(_path(document, name) for name in _PARTS))

    def other_entry(self, document: dict[str, Any]) -> str | None:
        if "__REALTIME_TIMESTAMP" in document or _path(document, "program"):
            return "a syslog entry that is not from sshd or PAM"
        return None

    def line_decoder(self, line: str) -> Decode | None:
        if _JOURNAL_NOTE.fullmatch(line):
            raise NoRecord("a note by journalctl")
        if self._is_request(line):
            return None
        return next((decode for pattern, decode in self._decoders if pattern.fullmatch(line)), None)

    def _traditional(self, line: bytes) -> Any:
        month, day, hour, minute, second, *rest = self._groups(TRADITIONAL, line)
        if rest[1] is None:
            raise Ignored("a syslog line that names no program")
        return _read(self._clock.yearless(month, day, hour, minute, second), *rest)

    def _rfc_3339(self, line: bytes) -> Any:
        time, *rest = self._groups(RFC_3339, line)
        return _read(self._clock.iso(time), *rest)

    def _rfc_5424(self, line: bytes) -> Any:
        time, *rest = self._groups(RFC_5424, line)
        return _read(self._clock.iso(time) if time else NO_TIME, *rest)

    def _bare(self, line: bytes) -> Any:
        self._groups(_BARE, line)
        return read_message(NO_TIME, "sshd", None, line.decode())

    def _groups(self, pattern: re.Pattern[str], line: bytes) -> tuple[Any, ...]:
        if (found := pattern.fullmatch(text := line.decode().rstrip("\r\n"))) and not self._is_request(text):
            return found.groups()
        raise ValueError("a line of another kind")
