"""Bytewax as a mere host of Tocsin's reader and detectors, with no second hop through Kafka and no Redis."""

from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow

from benchmarks.peers import bytewax_host, job
from tocsin.config import Settings
from tocsin.detectors.network import VIEWS
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.events import Batch, Source
from tocsin.formats.reader import Reader

settings = Settings()
reader = Reader(settings.input)
views = {view.name: (view, Library(settings.models).for_view(view)) for view in VIEWS}


class Detecting(op.StatefulBatchLogic):  # type: ignore[misc]
    def __init__(self, resumed: dict[bytes, bytes] | None) -> None:
        self._saved = resumed or {}
        self._detector: Any = None

    def on_batch(self, values: list[Any]) -> tuple[list[Any], bool]:
        findings = []
        for name, batch in values:
            view, bundle = views[name]
            if self._detector is None:
                self._detector = view.detector(settings, settings.state.max_entities)
            findings += (found := detect(self._detector, bundle, batch).decision.findings)
            job.found.update(finding.rule for finding in found)
            job.done(len(batch.events))
        return findings, self.RETAIN

    def snapshot(self) -> dict[bytes, bytes]:
        changes = self._detector.changes()
        self._saved.update(zip(changes.keys, changes.states, strict=True))
        return dict(self._saved)


def read(messages: list[Any]) -> list[Any]:
    batch = Batch(
        reader.read([message.value for message in messages]).batches["network"].events, {0: Source(job.TOPIC)}
    )
    return [(name, (name, batch)) for name in views if messages]


dataflow = Dataflow("network")
batches = op.flat_map_batch("read", bytewax_host.messages(dataflow), read)
bytewax_host.run(dataflow, op.stateful_batch("detect", batches, Detecting))
