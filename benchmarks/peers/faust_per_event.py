"""Faust as its guide shows: its own consumer, a topic for each view, tables, and an event at a time."""

import asyncio
from typing import Any

import faust
import msgspec

from benchmarks.floor import decode
from benchmarks.peers import job, per_event


async def main() -> None:
    app = faust.App(
        job.PREFIX,
        broker=f"kafka://{job.BROKER}",
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=8,
        web_enabled=False,
        loop=asyncio.get_running_loop(),
    )
    by_source, by_target = (app.topic(f"{job.PREFIX}.{view}", internal=True) for view in ("source", "target"))
    sources, targets = (app.Table(f"{view}s", default=dict) for view in ("source", "target"))
    findings_topic = app.topic(job.FINDINGS_TOPIC)

    async def publish(findings: list[per_event.Finding]) -> None:
        for finding in findings:
            await findings_topic.send(value=msgspec.json.encode(finding))
            job.found[finding["rule"]] += 1
        job.done(1)

    async def route(stream: Any) -> None:
        async for record in stream:
            flow = decode(record)
            await by_source.send(key=flow.orig_h.encode(), value=record)
            await by_target.send(key=flow.resp_h.encode(), value=record)

    async def source(stream: Any) -> None:
        async for record in stream:
            flow = decode(record)
            state = sources[flow.orig_h]
            row = per_event.observe_source(state, flow)
            findings = per_event.decide_source(state, flow, row, per_event.score([row])[0])
            sources[flow.orig_h] = state
            await publish(findings)

    async def target(stream: Any) -> None:
        async for record in stream:
            flow = decode(record)
            findings = per_event.detect_target(state := targets[flow.resp_h], flow)
            targets[flow.resp_h] = state
            await publish(findings)

    for topic, agent in [(app.topic(job.TOPIC), route), (by_source, source), (by_target, target)]:
        app.agent(topic, name=agent.__name__)(agent)
    await app.start()
    await app.wait_until_stopped()


asyncio.run(main())
