"""How the texts and times of an event are held in its row."""

import socket
from collections.abc import Callable
from datetime import datetime
from typing import Any

from tocsin.events import FLOW
from tocsin.events.flows import PROTOCOLS, STATES
from tocsin.events.logins import OUTCOMES
from tocsin.events.rows import ABSENT
from tocsin.events.vitals import MAX_PATIENT_BYTES

NAMIBIA = "NA"

# 1e11 seconds is the year 5138, and 1e11 ms is 1973: the size of a number settles its unit.
LARGEST_EPOCH = 1e11

_PROTOCOL_NUMBERS = {name: number for number, name in PROTOCOLS.items()} | {
    "unknown_transport": 255,
    **dict.fromkeys(["58", "icmp6", "icmpv6", "ipv6-icmp"], 1),
}
_MAPPED_IPV4 = bytes(10) + b"\xff\xff"


class Codes(dict[Any, Any]):
    """Remembers what stands for each of a field's texts. A text that has no code raises ValueError."""

    LIMIT = 50_000

    def __init__(self, encode: Callable[[str], Any], longest: int = 64) -> None:
        self._encode, self._longest = encode, longest

    def __missing__(self, value: Any) -> Any:
        text = "" if value is None else str(value)
        code = self._encode(text.strip())
        if len(self) >= self.LIMIT:
            self.clear()
        if len(text) <= self._longest:
            self[value] = code
        return code


def _address(text: str) -> tuple[int, int]:
    try:
        if ":" in text:
            packed = socket.inet_pton(socket.AF_INET6, text.strip("[]").partition("%")[0])
        else:
            packed = _MAPPED_IPV4 + socket.inet_pton(socket.AF_INET, text)
    except (OSError, ValueError):
        raise ValueError("an address is IPv4 or IPv6, with no port or mask") from None
    return divmod(int.from_bytes(packed), 1 << 64)


def _protocol(text: str) -> int:
    if (number := _PROTOCOL_NUMBERS.get(text.lower())) is not None:
        return number
    if text.isdecimal() and len(text) <= 3 and int(text) <= 255:
        return int(text)
    raise ValueError("a protocol is a name such as tcp, or its number")


def _state(text: str) -> int:
    try:
        return 0 if text in ABSENT else STATES.index(text.upper())
    except ValueError:
        raise ValueError("a state is one of Zeek's conn_state values, such as SF") from None


def _service(text: str) -> bytes:
    return b"" if text in ABSENT else text.encode()[: FLOW["service"].itemsize]


def _outcome(text: str) -> int:
    try:
        return OUTCOMES.index(text.lower())
    except ValueError:
        raise ValueError("an outcome is success, failure or logout") from None


def _country(text: str) -> str | None:
    if text in ABSENT and text != NAMIBIA:
        return None
    return text.upper() if len(text) == 2 else text


def _patient(text: str) -> str:
    if text in ABSENT or len(text.encode()) > MAX_PATIENT_BYTES:
        raise ValueError(f"a patient is named in 1 to {MAX_PATIENT_BYTES} bytes")
    return text


_addresses = Codes(_address)
CODES = {
    "src_ip": _addresses,
    "dst_ip": _addresses,
    "protocol": Codes(_protocol),
    "state": Codes(_state),
    "service": Codes(_service),
    "ip": Codes(lambda text: (0, 0) if text in ABSENT else _address(text)),
    "outcome": Codes(_outcome),
    "country": Codes(_country),
    "patient": Codes(_patient),
}


def epoch_seconds(time: float | datetime) -> float:
    if isinstance(time, datetime):
        if (seconds := time.timestamp()) < 0:
            raise ValueError("a time is not before 1970")
        return seconds
    while time >= LARGEST_EPOCH:
        time /= 1000
    return time
