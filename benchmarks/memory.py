"""What entities cost the detector and Redis."""

from collections.abc import Iterable, Iterator

from benchmarks.corpus import START, Corpus
from benchmarks.measure import peak_mib
from tests.servers.deployment import Deployment, Service

ENTITIES, CORPUS_FLOWS = 1_000_000, 200_000


def _spoofed_flows() -> Iterator[bytes]:
    for number in range(ENTITIES):
        source = b"11.%d.%d.%d" % (number >> 16, number >> 8 & 255, number & 255)
        yield b'{"time":%d,"src_ip":"%b","dst_ip":"10.0.0.1","protocol":"tcp","state":"S0"}' % (START, source)


def _fill(deployment: Deployment, flows: Iterable[bytes]) -> tuple[Service, float, float]:
    """The detector, its entities, and Redis's bytes for each."""
    deployment.configure(state={"max_entities": 4 * ENTITIES, "idle_seconds": 2**31})
    deployment.publish(flows)
    deployment.start("router")
    detector = deployment.start("network")
    deployment.wait_detected()
    client, entities = deployment.redis.client, detector.metric("tocsin_entities")
    return detector, entities, sum(client.memory_usage(key, samples=0) for key in client.scan_iter()) / entities


def of_corpus(corpus: Corpus, deployment: Deployment) -> dict[str, float]:
    _, entities, each = _fill(deployment, corpus.lines(CORPUS_FLOWS))
    print(f"{entities:,.0f} entities of the corpus: {each:.0f} bytes each in Redis")
    return {"redis_bytes_per_entity": each}


def of_a_million(deployment: Deployment) -> dict[str, float]:
    detector, entities, each = _fill(deployment, _spoofed_flows())
    assert entities >= ENTITIES
    filling = peak_mib(detector.process.pid)
    detector.stop()
    restarted = deployment.start("network").wait_ready()
    assert restarted.metric("tocsin_entities") == entities
    loading = peak_mib(restarted.process.pid)
    print(f"{entities:,.0f} spoofed sources: {each:.0f} bytes each in Redis")
    print(f"the detector peaks at {filling:.0f} MiB, and at {loading:.0f} MiB after a restart")
    return {"detector_mib": max(filling, loading)}
