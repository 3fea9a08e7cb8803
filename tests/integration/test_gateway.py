"""The gateway as a process, on real Kafka and Redis."""

import re
import signal
import subprocess
import sys
import time
from contextlib import closing

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.reference import DOCS
from tests.servers.deployment import Deployment
from tests.servers.kafka import KafkaBroker
from tests.servers.processes import wait_for
from tests.servers.redis import RedisServer
from tests.traffic import read
from tocsin.detectors.logins import VIEWS
from tocsin.rpc.gateway_pb2 import ALLOW, CHALLENGE, DENY, AssessLoginRequest, IngestRequest, ListIntrudersRequest
from tocsin.rpc.gateway_pb2_grpc import GatewayStub

Code = grpc.StatusCode
OWNER = {"user": "Kimberly", "ip": "198.51.100.7", "device": "laptop"}
TOKEN = "a token for this test only"
BEARER = [("authorization", f"Bearer {TOKEN}")]


def flows(*ports):
    fields = {"time": time.time(), "src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "protocol": "udp"}
    return IngestRequest(events=[{"flow": fields | {"src_port": port}} for port in ports])


def failure_of(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code(), raised.value.details()


def connect(service):
    return GatewayStub(grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}"))


@pytest.fixture(scope="module")
def site(kafka, start_server, tmp_path_factory):
    with closing(Deployment(kafka, start_server(RedisServer), tmp_path_factory.mktemp("site"))) as site:
        site.service = site.start("all").wait_ready()
        site.gateway = connect(site.service)
        yield site


def stored_ports(deployment, first, last):
    reading = read([message.value() for message in deployment.read("raw")])
    return [int(port) for port in reading.batches["network"].events["src_port"] if first <= port <= last]


def test_batch_keeps_its_good_events_of_every_type(site):
    now, request = time.time(), flows(1, 70000, 2)
    request.events.add(login={"time": now, "outcome": "success", "user": "åse", "ip": "2001:db8::1"})
    request.events.add(click={"time": now, "action": "/", "user": "åse"})
    request.events.add(vitals={"time": now, "patient": "p1", "pulse": 60})
    response = site.gateway.Ingest(request)
    assert (response.accepted, [one.index for one in response.rejections]) == (5, [1])
    assert stored_ports(site, 0, 99) == [1, 2]
    wait_for(lambda: site.service.metric("tocsin_records_total") == 5, "the router to read them")
    assert site.service.metric("tocsin_records_total", outcome="rejected") == 0
    assert site.service.metric("tocsin_gateway_events_total", outcome="rejected") == 1


def test_stream_is_answered_and_stored_in_order(site):
    requests = [flows(*range(1000 + 10 * n, 1000 + 10 * n + n % 10)) for n in range(1000)]
    assert [one.accepted for one in site.gateway.IngestStream(iter(requests))] == [n % 10 for n in range(1000)]
    assert stored_ports(site, 1000, 20_000) == [event.flow.src_port for one in requests for event in one.events]


def test_logins_that_were_ingested_decide_assessments(site):
    def assess(who):
        return site.gateway.AssessLogin(AssessLoginRequest(login=who))

    now, guesser = time.time(), {"user": "KIMBERLY", "ip": "203.0.113.1"}
    logins = [OWNER | {"time": now - 86400 * day, "outcome": "success"} for day in range(9, 0, -1)]
    for n in range(25):
        logins.append(guesser | {"time": now - 99 + n, "outcome": "failure", "ip": f"203.0.113.{n // 5 + 1}"})
    assert site.gateway.Ingest(IngestRequest(events=[{"login": one} for one in logins])).accepted == 34
    site.wait_consumed("router", "raw")
    site.wait_consumed("logins", *(f"keyed.{view.name}" for view in VIEWS))
    denied, allowed = assess(guesser), assess(OWNER | {"user_agent": "x" * 600})
    assert (denied.decision, denied.reasons[0].rule, denied.degraded) == (DENY, "success_after_failures", False)
    assert denied.reasons[0].measurements[0].observed == 24
    assert (allowed.HasField("state_age_seconds"), assess(OWNER).decision) == (True, ALLOW)
    assert failure_of(assess, {"ip": "here"})[1].startswith('ip is "here", but an address is')
    assert failure_of(assess, {})[0] == Code.INVALID_ARGUMENT

    first = site.gateway.ListIntruders(ListIntrudersRequest(page_size=3))
    second = site.gateway.ListIntruders(ListIntrudersRequest(page_size=3, page_token=first.next_page_token))
    expected = [f"203.0.113.{n}" for n in range(5, 0, -1)]
    assert ([one.ip for one in [*first.intruders, *second.intruders]], second.next_page_token) == (expected, "")
    assert failure_of(site.gateway.ListIntruders, ListIntrudersRequest(page_token="-1"))[0] == Code.INVALID_ARGUMENT
    assert [one["ip"] for one in site.json_lines("intruders", "--json")] == expected
    assert "kimberly" not in (site.service.log_path.read_text() + str(site.redis.client.keys())).lower()


def test_documented_example_runs(site):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "gateway.md").read_text(), re.DOTALL)
    example = example.replace("50051", str(site.service.grpc_port))
    assert "1 accepted []" in subprocess.check_output([sys.executable, "-c", example], text=True)


def test_it_answers_without_its_servers_and_recovers_unaided(start_server, redis, tmp_path):
    broker = start_server(KafkaBroker)
    broker.kill()
    redis.kill()
    quick = {"timeout_seconds": 3, "session_timeout_seconds": 3}
    slow = {"token": TOKEN, "state_timeout_seconds": 30}
    with closing(Deployment(broker, redis, tmp_path, kafka=quick, gateway=slow)) as deployment:
        service = deployment.start("gateway").wait_ready()
        gateway = connect(service)

        def assess():
            return gateway.AssessLogin(AssessLoginRequest(login=OWNER), timeout=2, metadata=BEARER)

        def is_taken(port):
            return not gateway.Ingest.future(flows(port), metadata=BEARER).exception()

        health = HealthStub(grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}"))
        assert health.Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
        assert (assess().decision, assess().degraded) == (CHALLENGE, True)
        assert failure_of(gateway.Ingest, flows(1), metadata=BEARER)[0] == Code.UNAVAILABLE
        assert failure_of(gateway.ListIntruders, ListIntrudersRequest(), metadata=BEARER)[0] == Code.UNAVAILABLE

        redis.start()
        broker.start()
        wait_for(lambda: service.metric("tocsin_gateway_reachable") == 2, "it to reach both")
        wait_for(lambda: is_taken(2), "Kafka to take an event")
        assert "no state yet" in assess().reasons[-1].summary

        # Frozen servers take connections and never answer.
        for server in (redis, broker):
            server.process.send_signal(signal.SIGSTOP)
        assert "out of reach" in assess().reasons[0].summary
        assert not is_taken(3)
        for server in (redis, broker):
            server.process.send_signal(signal.SIGCONT)
        wait_for(lambda: is_taken(4), "Kafka to take an event again")
        wait_for(lambda: "out of reach" not in assess().reasons[0].summary, "Redis to be used again")
        assert [port for port in stored_ports(deployment, 0, 9) if port != 3][-1:] == [4]
        assert service.stop() == 0
        assert TOKEN not in str(service.logs())
    broker.kill()
