"""Any stream but the network's against its own floor: through Kafka, and from a file."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.measure import Cost, cpu_seconds, run
from benchmarks.throughput import PARTITIONS, ROUNDS, SMALL
from tests.servers.deployment import TOCSIN, Deployment


@dataclass(frozen=True)
class Workload:
    name: str
    """Also that of its decoder in `floor.py`."""
    stream: str
    lines: list[bytes]
    description: str


def _floor(work: Workload, *source: object) -> float:
    return run([sys.executable, "-m", "benchmarks.floor", work.name, *source]).cpu


def _served(work: Workload, deploy: Callable[[], Deployment], topic: str) -> dict[str, float]:
    """Processor seconds by service, and the mean and the largest size of an entity in Redis."""
    with closing(deploy()) as deployment:
        deployment.configure(kafka={"raw_topics": [topic]})
        services = {"router": deployment.start("router"), "detector": deployment.start(work.stream)}
        deployment.wait_consumed("router", topic, seconds=900)
        deployment.wait_detected(work.stream)
        used = {name: cpu_seconds(service.process) for name, service in services.items()}
        assert services["router"].metric("tocsin_records_total", outcome="rejected") == 0
        assert services["detector"].metric("tocsin_events_total") > 0
        client = deployment.redis.client
        sizes = [len(state) for key in client.keys(f"{deployment.prefix}:*:entities") for state in client.hvals(key)]
        return used | {"mean": sum(sizes) / len(sizes), "largest": max(sizes)}


def measure(work: Workload, deploy: Callable[[], Deployment], folder: Path) -> dict[str, float]:
    print(work.description)
    sizes, topics, files = (len(work.lines), SMALL), {}, {}
    for size in sizes:
        with closing(deploy()) as holder:
            holder.publish(work.lines[:size], lambda position: position // 100 % PARTITIONS)
            topics[size], broker = holder.topic("raw"), holder.broker.address
        files[size] = folder / f"{work.name}-{size}.log"
        files[size].write_bytes(b"\n".join([*work.lines[:size], b""]))

    def one_round(size: int) -> dict[str, float]:
        used = _served(work, deploy, topics[size])
        return used | {
            "both": used["router"] + used["detector"],
            "floor": _floor(work, "kafka", broker, topics[size], size),
            "scan": run([*TOCSIN, "scan", files[size]]).cpu,
            "file floor": _floor(work, "file", files[size]),
        }

    one_round(SMALL)  # Compiles.
    large, small = zip(*([one_round(size) for size in sizes] for _ in range(ROUNDS)), strict=True)

    def cost(name: str) -> Cost:
        return Cost(sizes[0], median(one[name] for one in large), SMALL, median(one[name] for one in small))

    floor, file_floor = cost("floor"), cost("file floor")
    print(floor.row("floor: consume and decode", floor))
    print(cost("both").row("Tocsin: router and detector", floor))
    for name in ("router", "detector"):
        print(f"  {name:<42}{cost(name).net:8.2f} µs")
    print(file_floor.row("floor: read a file and decode", file_floor))
    print(cost("scan").row("tocsin scan", file_floor))
    print(f"bytes of state for an entity: {large[0]['mean']:,.0f} on average, {large[0]['largest']:,} at most")
    return {
        f"{work.name}_floor_ratio": cost("both").net / floor.net,
        f"{work.name}_scan_ratio": cost("scan").net / file_floor.net,
    }
