"""Publishing the records of files to a raw topic."""

from collections.abc import Sequence

from tocsin.adapters.kafka import Outgoing, Writer
from tocsin.adapters.topics import Topics
from tocsin.config import Settings


class Sender:
    def __init__(self, settings: Settings, topic: str | None) -> None:
        self.topic = topic or settings.kafka.topic("raw")
        self.sent = 0
        # Kafka would refuse a far longer record. Cut to this, it still becomes a dead letter.
        self._longest = settings.input.max_record_bytes + 1
        with Topics(settings.kafka) as topics:
            topics.ensure([self.topic])
        self._writer = Writer(settings.kafka, "send")

    def send(self, file_name: str, records: Sequence[bytes]) -> None:
        """The file's name is the key, so its lines stay in order and with their header."""
        key = file_name.encode(errors="replace")
        self._writer.write(Outgoing(self.topic, record[: self._longest], key=key) for record in records)
        self.sent += len(records)
