import argparse
import json
import os
import platform
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks import clicks, corpus, files, gateway, latency, logins, memory, parity, streams, throughput, vitals
from tests.servers.deployment import Deployment
from tests.servers.kafka import KafkaBroker
from tests.servers.redis import RedisServer

NETWORK_PARTS = ("scan", "kafka", "peers", "latency", "gateway", "memory")
STREAMS = {"logins": logins.workloads, "clicks": clicks.workloads, "vitals": vitals.workloads}
PARTS = (*NETWORK_PARTS, *STREAMS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--data", type=Path, default=os.environ.get("TOCSIN_DATA") or None)
    parser.add_argument("--flows", type=int, default=1_500_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    for variable in [name for name in os.environ if name.startswith("TOCSIN_")]:
        del os.environ[variable]

    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:

        def folder() -> Path:
            return Path(tempfile.mkdtemp(dir=scratch))

        print(f"Python {platform.python_version()}, {os.cpu_count()} cores")
        if set(options.only) & set(NETWORK_PARTS):
            print((flows := corpus.build(options.data, options.flows, folder())).description)
        if "scan" in options.only:
            print("\nFiles")
            figures |= files.measure(flows)
        if set(options.only) != {"scan"}:
            stack.callback((broker := KafkaBroker(folder(), heap="1g")).kill)
            stack.callback((redis := RedisServer(folder())).kill)

        def deploy() -> Deployment:
            redis.client.flushall()
            deployment = Deployment(broker, redis, folder(), kafka={"partitions": throughput.PARTITIONS})
            deployment.create_topics()
            return deployment

        if {"kafka", "peers"} & set(options.only):
            print("\nA backlog in Kafka")
            if "peers" in options.only:
                parity.check(flows)
            figures |= throughput.measure(flows, deploy, with_peers="peers" in options.only)
        if "latency" in options.only:
            print("\nFrom publish to finding")
            for rate in (100, 20_000):
                with closing(deploy()) as deployment:
                    figures |= latency.measure(flows, deployment, rate)
        if "gateway" in options.only:
            print("\nThe gRPC gateway")
            with closing(deploy()) as deployment:
                figures |= gateway.measure(flows, deployment)
        if "memory" in options.only:
            print("\nMemory")
            with closing(deploy()) as deployment:
                figures |= memory.of_corpus(flows, deployment)
            with closing(deploy()) as deployment:
                figures |= memory.of_a_million(deployment)
        for name in filter(options.only.__contains__, STREAMS):
            for workload in STREAMS[name](options.data):
                print()
                figures |= streams.measure(workload, deploy, folder())
    print()
    print(json.dumps({"real_flows": bool(options.data)} | {name: round(value, 2) for name, value in figures.items()}))


main()
