"""Quix Streams: `group_by` for each view, state in RocksDB with a changelog, the model in a batching sink.

A sink is the only place where it hands over batches. Sinks have no state store, so the source view's
cooldowns stay in memory, which favours it.
"""

from collections import defaultdict
from typing import Any

import msgspec
from quixstreams import Application
from quixstreams.sinks import BatchingSink

from benchmarks.floor import Conn
from benchmarks.peers import job, per_event

app = Application(
    broker_address=job.BROKER,
    consumer_group=job.PREFIX,
    auto_offset_reset="earliest",
    consumer_extra_config={"fetch.queue.backoff.ms": 5, "enable.metrics.push": False},
    loglevel="WARNING",
)
producer = app.get_producer()


def publish(findings: list[per_event.Finding], flows: int) -> None:
    for finding in findings:
        producer.produce(job.FINDINGS_TOPIC, msgspec.json.encode(finding))
        job.found[finding["rule"]] += 1
    job.done(flows)


def observe(value: dict[str, Any], state: Any) -> tuple[Conn, list[float]]:
    facts, flow = state.get("facts", {}), msgspec.convert(value, Conn)
    row = per_event.observe_source(facts, flow)
    state.set("facts", facts)
    return flow, row


def target(value: dict[str, Any], state: Any) -> None:
    facts = state.get("facts", {})
    findings = per_event.detect_target(facts, msgspec.convert(value, Conn))
    state.set("facts", facts)
    publish(findings, 1)


class Scoring(BatchingSink):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._alarms: defaultdict[str, per_event.State] = defaultdict(dict)

    def write(self, batch: Any) -> None:
        items = [item.value for item in batch]
        scored = zip(items, per_event.score([row for _, row in items]), strict=True)
        decided = (
            per_event.decide_source(self._alarms[flow.orig_h], flow, row, score) for (flow, row), score in scored
        )
        publish([finding for findings in decided for finding in findings], len(items))


flows = app.dataframe(app.topic(job.TOPIC, value_deserializer="json"))
flows.group_by("id.orig_h", name="source").apply(observe, stateful=True).sink(Scoring())
flows.group_by("id.resp_h", name="target").update(target, stateful=True)
app.run()
