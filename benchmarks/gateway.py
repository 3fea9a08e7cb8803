"""The gateway against its own server doing nothing. Contenders take turns, so that noise meets all alike."""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, cycle, islice
from typing import Any

import grpc
import numpy as np

from benchmarks.corpus import Corpus
from tests.servers.deployment import Deployment
from tests.servers.processes import Process, free_port
from tests.traffic import parsed
from tocsin.detectors.logins import VIEWS
from tocsin.rpc.gateway_pb2 import AssessLoginRequest, Decision, IngestRequest
from tocsin.rpc.gateway_pb2_grpc import GatewayStub
from tocsin.training.logins.simulation import simulate

ROUNDS, TURN_SECONDS = 5, 0.4
RATE, LATENCY_ROUNDS, LATENCY_CALLS = 500, 20, 250
USERS, DAYS = 3000, 21
# How the requests go, and the events in each.
SHAPES = (("stream", 1000), ("stream", 100), ("stream", 1), ("4_calls", 1000), ("1_call", 1000))
AT_ONCE = {"4_calls": 4, "1_call": 1}


def _stub(port: int) -> Any:
    channel = grpc.insecure_channel(f"127.0.0.1:{port}")
    grpc.channel_ready_future(channel).result(90)
    return GatewayStub(channel)


def _fields(records: list[bytes]) -> list[tuple[str, dict[str, Any]]]:
    return [(event.pop("type"), event | {"time": time.time()}) for event in parsed(records)]


def _built(events: list[tuple[str, dict[str, Any]]], size: int) -> Iterator[IngestRequest]:
    """As an application does: from its own values, an event at a time."""
    endless = cycle(events)
    while True:
        request = IngestRequest()
        for kind, fields in islice(endless, size):
            request.events.add(**{kind: fields})
        yield request


def _for_a_turn(requests: Iterator[IngestRequest]) -> Iterator[IngestRequest]:
    until = time.monotonic() + TURN_SECONDS
    while time.monotonic() < until:
        yield next(requests)


def _requests_per_second(stub: Any, way: str, requests: Iterator[IngestRequest]) -> float:
    started, turn = time.monotonic(), _for_a_turn(requests)
    if way == "stream":
        responses = list(stub.IngestStream(turn))
    else:
        calls: list[Any] = []
        for request in turn:
            calls.append(stub.Ingest.future(request))
            if len(calls) >= AT_ONCE[way]:
                calls[-AT_ONCE[way]].result()
        responses = [call.result() for call in calls]
    seconds = time.monotonic() - started
    assert not any(response.rejections for response in responses)
    return len(responses) / seconds


def _ingest(stubs: list[Any], events: list[tuple[str, dict[str, Any]]]) -> dict[str, float]:
    print(f"{'events a second':<34}{'gateway':>10}{'discarding':>12}{'ratio':>7}{'not decoding':>14}{'ratio':>7}")
    figures = {}
    for way, size in SHAPES:
        clients = {"built": _built(events, size), "prebuilt": cycle(list(islice(_built(events, size), 40)))}
        for client, requests in clients.items():
            rounds = size * np.array(
                [[_requests_per_second(one, way, requests) for one in stubs] for _ in range(ROUNDS)]
            )
            (own, floor, bare), (_, ratio, bare_ratio) = np.median(rounds, 0), np.median(rounds[:, :1] / rounds, 0)
            name = f"{way} of {size}, {client}"
            print(f"{name:<34}{own:10,.0f}{floor:12,.0f}{ratio:7.2f}{bare:14,.0f}{bare_ratio:7.2f}")
            figures[f"ingest_ratio_{way}_{size}_{client}"] = ratio
    return figures


def _paced(call: Callable[[], Any]) -> list[float]:
    """Milliseconds for each call. They start at `RATE` a second, or at once after one that overran."""
    taken, started = [], time.perf_counter()
    for number in range(LATENCY_CALLS):
        time.sleep(max(started + number / RATE - time.perf_counter(), 0))
        before = time.perf_counter()
        call()
        taken.append(1000 * (time.perf_counter() - before))
    return taken


def _assess(gateway: Any, floor: Any, deployment: Deployment, logins: list[dict[str, Any]]) -> dict[str, float]:
    requests = cycle([AssessLoginRequest(login=fields) for fields in logins])
    answers: list[Any] = []
    contenders = {
        "AssessLogin": lambda: answers.append(gateway.AssessLogin(next(requests), timeout=5)),
        "empty gRPC call": lambda: floor.AssessLogin(AssessLoginRequest(), timeout=5),
        "Redis round trip": deployment.redis.client.ping,
    }
    rounds = [[_paced(call) for call in contenders.values()] for _ in range(1 + LATENCY_ROUNDS)][1:]
    p50, p99 = np.percentile([list(chain(*turns)) for turns in zip(*rounds, strict=True)], [50, 99], axis=1)
    for name, median, tail in zip(contenders, p50, p99, strict=True):
        print(f"{name:<20}p50 {median:.2f} ms, p99 {tail:.2f} ms")
    assert not any(answer.degraded for answer in answers)
    ratio, decisions = p99[0] / p99[1:].sum(), Counter(Decision.Name(answer.decision) for answer in answers)
    print(f"p99 at {RATE} calls a second is {ratio:.2f} times the sum of the other two; {dict(decisions)}")
    return {"assess_p99_ms": p99[0], "assess_p99_ratio": ratio}


def measure(corpus: Corpus, deployment: Deployment) -> dict[str, float]:
    deployment.configure(gateway={"max_events_per_second": 1e9, "max_state_age_seconds": 3600})
    lines = simulate(USERS, DAYS, {}, start=(int(time.time()) // 86400 - DAYS - 1) * 86400).lines
    # The last two days are held back, and their successes are the logins to assess.
    history, latest = lines[: -2 * len(lines) // DAYS], _fields(lines[-2 * len(lines) // DAYS :])
    deployment.publish(history)
    workers = [deployment.start(name) for name in ("router", "logins")]
    deployment.wait_consumed("router", "raw")
    deployment.wait_consumed("logins", *(f"keyed.{view.name}" for view in VIEWS))
    ports = free_port(), free_port()
    floor = Process([sys.executable, "-m", "benchmarks.gateway_floor", *ports], deployment.folder / "floor.log")
    try:
        stubs = list(map(_stub, [deployment.start("gateway").wait_ready().grpc_port, *ports]))
        for worker in workers:
            worker.stop()
        print(f"{len(history):,} simulated logins of {USERS:,} users are committed")
        successes = [fields for _, fields in latest if fields["outcome"] == "success"]
        figures = _assess(stubs[0], stubs[1], deployment, successes)
        events = _fields(list(islice(corpus.lines(), 30_000))) + latest[:10_000]
        random.Random(0).shuffle(events)
        return figures | _ingest(stubs, events)
    finally:
        floor.kill()
