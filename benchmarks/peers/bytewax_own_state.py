"""Bytewax with keyed state of its own, through its batch operators throughout."""

import copy
from collections.abc import Callable
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow

from benchmarks.floor import decode
from benchmarks.peers import bytewax_host, job, per_event

Step = Callable[[per_event.State, list[Any]], list[Any]]


class Keyed(op.StatefulBatchLogic):  # type: ignore[misc]
    def __init__(self, step: Step, state: per_event.State | None) -> None:
        self._step, self._state = step, state or {}

    def on_batch(self, values: list[Any]) -> tuple[list[Any], bool]:
        return self._step(self._state, values), self.RETAIN

    def snapshot(self) -> per_event.State:
        return copy.deepcopy(self._state)


def stateful(step: Step, up: Any) -> Any:
    return op.stateful_batch(step.__name__, up, lambda state: Keyed(step, state))


def counted(findings: list[per_event.Finding], flows: int) -> list[per_event.Finding]:
    if findings:
        job.found.update(finding["rule"] for finding in findings)
    job.done(flows)
    return findings


def observe(state: per_event.State, flows: list[Any]) -> list[Any]:
    return [(flow, per_event.observe_source(state, flow)) for flow in flows]


def score(items: list[Any]) -> list[Any]:
    scores = per_event.score([row for _, (_, row) in items])
    return [(key, (flow, row, value)) for (key, (flow, row)), value in zip(items, scores, strict=True)]


def decide(state: per_event.State, items: list[Any]) -> list[Any]:
    return counted([one for item in items for one in per_event.decide_source(state, *item)], len(items))


def target(state: per_event.State, flows: list[Any]) -> list[Any]:
    return counted([one for flow in flows for one in per_event.detect_target(state, flow)], len(flows))


dataflow = Dataflow("network")
decoded = op.flat_map_batch("decode", bytewax_host.messages(dataflow), lambda batch: [decode(m.value) for m in batch])
by_source = op.flat_map_batch("by_source", decoded, lambda flows: [(flow.orig_h, flow) for flow in flows])
by_target = op.flat_map_batch("by_target", decoded, lambda flows: [(flow.resp_h, flow) for flow in flows])
scored = op.flat_map_batch("score", stateful(observe, by_source), score)
bytewax_host.run(dataflow, stateful(decide, scored), stateful(target, by_target))
