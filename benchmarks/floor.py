"""The least that any reader of these flows must do: `floor.py kafka BROKER TOPIC COUNT` or `file PATH`."""

import sys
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


decode = msgspec.json.Decoder(Conn).decode


def consume(broker: str, topic: str, count: str) -> None:
    from confluent_kafka import Consumer

    options = {"auto.offset.reset": "earliest", "enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
    consumer = Consumer(
        {"bootstrap.servers": broker, "group.id": f"{topic}.floor", "enable.metrics.push": False} | options
    )
    consumer.subscribe([topic])
    left = int(count)
    while left:
        left -= len([decode(message.value() or b"") for message in consumer.consume(2000, 0.1)])
    consumer.close()


def read(path: str) -> None:
    with Path(path).open("rb", buffering=1 << 20) as file:
        for line in file:
            decode(line)


if __name__ == "__main__":
    consume(*sys.argv[2:]) if sys.argv[1] == "kafka" else read(sys.argv[2])
