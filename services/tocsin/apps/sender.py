"""Publishing the records of files to a raw topic."""

from collections.abc import Sequence

from tocsin.adapters.kafka import Outgoing, Writer
from tocsin.adapters.topics import Topics
from tocsin.config import Settings
from tocsin.formats import parts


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
        pieces = (piece for record in records for piece in self._fitting(record))
        self._writer.write(Outgoing(self.topic, piece[: self._longest], key=key) for piece in pieces)
        self.sent += len(records)

    def _fitting(self, record: bytes) -> Sequence[bytes]:
        return parts.split(record) if len(record) >= self._longest and parts.is_batch(record) else (record,)
