"""From publishing a flow to reading its finding from Kafka, under a steady load."""

import json
import time
from itertools import cycle

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.corpus import Corpus
from tests.servers.deployment import Deployment

WARM_UP_SECONDS, SECONDS, PROBES_PER_SECOND = 5, 30, 20


def _probe(number: int) -> tuple[str, bytes]:
    """Two of these from one new source make a finding."""
    source = f"10.200.{number // 250}.{number % 250}"
    flow = {
        "ts": time.time(),
        "id.orig_h": source,
        "id.resp_h": "203.0.113.1",
        "proto": "tcp",
        "conn_state": "S0",
    }
    return source, json.dumps(flow).encode()


def measure(corpus: Corpus, deployment: Deployment, rate: int) -> dict[str, float]:
    deployment.configure(network={"failed_retries": {"attempts": 2}})
    for service in [deployment.start(name) for name in ("router", "network", "notifier")]:
        service.wait_ready()
    broker = {"bootstrap.servers": deployment.broker.address}
    producer, consumer = Producer(broker), Consumer(broker | {"group.id": "latency", "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(*partition, 0) for partition in deployment.ends("findings")])
    background, topic = cycle(corpus.lines()), deployment.topic("raw")
    published: dict[str, float] = {}
    delays, sent, probes, started = [], 0, 0, time.monotonic()
    while (elapsed := time.monotonic() - started) < WARM_UP_SECONDS + SECONDS or published:
        assert elapsed < 10 * SECONDS, f"{len(published)} probes gave no finding"
        if probes < min(elapsed, WARM_UP_SECONDS + SECONDS) * PROBES_PER_SECOND:
            source, record = _probe(probes := probes + 1)
            if elapsed > WARM_UP_SECONDS:
                published[source] = time.monotonic()
            for _ in range(2):
                producer.produce(topic, record)
            sent += 2
        while sent < elapsed * rate:
            producer.produce(topic, next(background))
            sent += 1
        producer.poll(0)
        for message in consumer.consume(1000, 0.002):
            if since := published.pop(json.loads(message.value() or b"")["entities"].get("ip"), None):
                delays.append(1000 * (time.monotonic() - since))
    producer.flush()
    consumer.close()
    p50, p99 = np.percentile(delays, [50, 99])
    print(f"at {rate:,} flows a second: p50 {p50:.0f} ms, p99 {p99:.0f} ms, over {len(delays)} findings")
    return {f"p50_ms_at_{rate}": p50, f"p99_ms_at_{rate}": p99}
