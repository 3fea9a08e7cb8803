"""A backlog in Kafka, read by the floor, by Tocsin and by its peers in turn."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.corpus import Corpus
from benchmarks.measure import Cost, cpu_seconds, run
from tests.servers.deployment import Deployment
from tests.servers.tools import TOOLS

SMALL, FAUST_FLOWS, ROUNDS = 5000, 60_000, 3
PARTITIONS = 8
ROOT = Path(__file__).parents[1]

PEERS = {
    "Bytewax on its own state": "bytewax_own_state",
    "Quix Streams on its own state": "quix",
    "Faust, an event at a time": "faust_per_event",
    "Bytewax running Tocsin's batch code": "bytewax_batch_code",
}


def _peer_python() -> Path:
    """The peers pin other versions of Tocsin's libraries, so they get an environment of their own."""
    folder, requirements = TOOLS / "peers", ROOT / "benchmarks/requirements.txt"
    done = folder / "installed.txt"
    if not done.exists() or done.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--require-hashes", "-r", requirements], check=True)
        done.write_text(requirements.read_text())
    return folder / "bin/python"


class Backlogs:
    """The corpus and its first few flows, each in a topic, dealt over the partitions without keys."""

    def __init__(self, corpus: Corpus, deploy: Callable[[], Deployment]) -> None:
        self._deploy = deploy
        self._topics: dict[int, str] = {}
        for flows in (corpus.flows, SMALL, min(FAUST_FLOWS, corpus.flows)):
            with closing(deploy()) as holder:
                holder.publish(corpus.lines(flows), lambda position: position // 100 % PARTITIONS)
                self._topics[flows], self._broker = holder.topic("raw"), holder.broker.address

    def floor(self, flows: int) -> float:
        return run(
            [sys.executable, "-m", "benchmarks.floor", "flows", "kafka", self._broker, self._topics[flows], flows]
        ).cpu

    def tocsin(self, flows: int) -> tuple[dict[str, float], Counter[str]]:
        """Processor seconds by process, and findings by rule."""
        with closing(self._deploy()) as deployment:
            deployment.configure(kafka={"raw_topics": [self._topics[flows]]})
            servers = {"Redis": deployment.redis.process, "broker": deployment.broker.process}
            before = {name: cpu_seconds(process) for name, process in servers.items()}
            services = {name: deployment.start(name) for name in ("router", "network", "notifier")}
            deployment.wait_consumed("router", self._topics[flows], seconds=900)
            deployment.wait_stored()
            used = {name: cpu_seconds(service.process) for name, service in services.items()}
            used |= {name: cpu_seconds(process) - before[name] for name, process in servers.items()}
            assert services["network"].metric("tocsin_events_total") == 2 * flows
            return used, Counter(one["rule"] for one in deployment.json_lines("incidents", "-o", "findings"))

    def peer(self, module: str, flows: int) -> tuple[float, dict[str, int]]:
        with closing(self._deploy()) as scratch:
            job = {
                "broker": self._broker,
                "topic": self._topics[flows],
                "flows": flows,
                "prefix": scratch.prefix,
            }
            env = os.environ | {
                "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'services'}",
                "JOB": json.dumps(job),
            }
            usage = run([_peer_python(), "-m", f"benchmarks.peers.{module}"], env=env, cwd=scratch.folder)
        return usage.cpu, json.loads(usage.output.splitlines()[-1])


def measure(corpus: Corpus, deploy: Callable[[], Deployment], *, with_peers: bool) -> dict[str, float]:
    backlogs, flows = Backlogs(corpus, deploy), corpus.flows
    backlogs.tocsin(SMALL)  # Compiles.
    floors, runs = [], []
    for _ in range(ROUNDS):
        floors.append((backlogs.floor(flows), backlogs.floor(SMALL)))
        used, findings = backlogs.tocsin(flows)
        runs.append((used, backlogs.tocsin(SMALL)[0]))
    floor = Cost(flows, median(large for large, _ in floors), SMALL, median(small for _, small in floors))

    def cost(*names: str) -> Cost:
        large, small = (median(sum(used[size][name] for name in names) for used in runs) for size in (0, 1))
        return Cost(flows, large, SMALL, small)

    tocsin = cost("router", "network")
    print(floor.row("floor: consume and decode", floor))
    print(tocsin.row("Tocsin: router and detector", floor))
    for name in ("router", "network", "notifier", "Redis", "broker"):
        print(f"  {name:<42}{cost(name).net:8.2f} µs")
    print(f"  findings: {dict(sorted(findings.items()))}")
    figures = {"floor_ratio": tocsin.net / floor.net, "floor_ratio_with_start_up": tocsin.gross / floor.gross}
    if not with_peers:
        return figures

    costs = {}
    for name, module in PEERS.items():
        size = min(FAUST_FLOWS, flows) if module == "faust_per_event" else flows
        backlogs.peer(module, SMALL)  # Compiles, if the peer needs to.
        cpu, found = backlogs.peer(module, size)
        costs[module] = Cost(size, cpu, SMALL, backlogs.peer(module, SMALL)[0])
        print(costs[module].row(name, floor))
        print(f"  findings in {size:,} flows: {dict(sorted(found.items()))}")
    return figures | {
        "peer_ratio": min(costs["bytewax_own_state"].net, costs["quix"].net) / tocsin.net,
        "faust_ratio": costs["faust_per_event"].net / tocsin.net,
        "bytewax_batch_code_ratio": costs["bytewax_batch_code"].net / tocsin.net,
    }
