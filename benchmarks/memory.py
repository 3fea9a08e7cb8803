"""A detector that holds a million entities, all of the larger kind."""

from collections.abc import Iterator

from benchmarks.corpus import START
from benchmarks.measure import peak_mib
from tests.servers.deployment import Deployment

ENTITIES = 1_000_000


def _spoofed_flows() -> Iterator[bytes]:
    for number in range(ENTITIES):
        source = b"11.%d.%d.%d" % (number >> 16, number >> 8 & 255, number & 255)
        yield b'{"time":%d,"src_ip":"%b","dst_ip":"10.0.0.1","protocol":"tcp","state":"S0"}' % (START, source)


def measure(deployment: Deployment) -> dict[str, float]:
    deployment.configure(state={"max_entities": 4 * ENTITIES, "idle_seconds": 2**31})
    before = deployment.redis.client.info("memory")["used_memory"]
    deployment.publish(_spoofed_flows())
    deployment.start("router")
    detector = deployment.start("network")
    deployment.wait_detected()
    entities, filling = detector.metric("tocsin_entities"), peak_mib(detector.process.pid)
    assert entities >= ENTITIES
    per_entity = (deployment.redis.client.info("memory")["used_memory"] - before) / entities
    detector.stop()
    restarted = deployment.start("network").wait_ready()
    assert restarted.metric("tocsin_entities") == entities
    loading = peak_mib(restarted.process.pid)
    print(f"{entities:,.0f} entities: peak {filling:.0f} MiB, and {loading:.0f} MiB after a restart")
    print(f"Redis holds {per_entity:.0f} bytes for each")
    return {"detector_mib": max(filling, loading), "redis_bytes_per_entity": per_entity}
