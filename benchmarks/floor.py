"""The least that any reader must do: `floor.py DECODER kafka BROKER TOPIC COUNT` or `floor.py DECODER file PATH`."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec


class Conn(msgspec.Struct, gc=False, kw_only=True):
    """The fields that Tocsin reads."""

    ts: float
    orig_h: str = msgspec.field(name="id.orig_h")
    orig_p: int = msgspec.field(name="id.orig_p")
    resp_h: str = msgspec.field(name="id.resp_h")
    resp_p: int = msgspec.field(name="id.resp_p")
    proto: str
    service: str | None = None
    duration: float | None = None
    orig_bytes: int | None = None
    resp_bytes: int | None = None
    conn_state: str
    orig_pkts: int | None = None
    resp_pkts: int | None = None


class Login(msgspec.Struct, gc=False):
    time: float
    outcome: str
    user: str | None = None
    ip: str | None = None
    session: str | None = None
    device: str | None = None
    user_agent: str | None = None
    country: str | None = None
    asn: int | None = None
    latitude: float | None = None
    longitude: float | None = None


class Vitals(msgspec.Struct, gc=False):
    time: float
    patient: str
    device: str | None = None
    heart_rate: float | None = None
    pulse: float | None = None
    spo2: float | None = None
    respiration: float | None = None
    temperature: float | None = None
    systolic: float | None = None
    diastolic: float | None = None
    mean_pressure: float | None = None


class Click(msgspec.Struct, gc=False):
    time: float
    action: str
    user: str | None = None
    ip: str | None = None
    session: str | None = None
    status: int | None = None
    user_agent: str | None = None


_COMBINED = re.compile(r'(\S+) \S+ (\S+) \[([^]]+)\] "([^"]*)" (\d+) \S+ "[^"]*" "([^"]*)"')
_SYSLOG = re.compile(r"(\S+) (\S+) ([^\[]+)\[(\d+)\]: (.*)")

decode = msgspec.json.Decoder(Conn).decode

Decode = Callable[[bytes], object]
DECODERS: dict[str, Decode] = {
    "flows": decode,
    "logins": msgspec.json.Decoder(Login).decode,
    "vitals": msgspec.json.Decoder(Vitals).decode,
    "sshd": lambda line: _SYSLOG.match(line.decode()).groups(),  # The header alone.
    "clicks": msgspec.json.Decoder(Click).decode,
    "access_log": lambda line: _COMBINED.match(line.decode()).groups(),
}


def consume(decoder: Decode, broker: str, topic: str, count: str) -> None:
    from confluent_kafka import Consumer

    options = {"auto.offset.reset": "earliest", "enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
    consumer = Consumer(
        {"bootstrap.servers": broker, "group.id": f"{topic}.floor", "enable.metrics.push": False} | options
    )
    consumer.subscribe([topic])
    left = int(count)
    while left:
        left -= len([decoder(message.value() or b"") for message in consumer.consume(2000, 0.1)])
    consumer.close()


def read(decoder: Decode, path: str) -> None:
    with Path(path).open("rb", buffering=1 << 20) as file:
        for line in file:
            decoder(line)


if __name__ == "__main__":
    (consume if sys.argv[2] == "kafka" else read)(DECODERS[sys.argv[1]], *sys.argv[3:])
