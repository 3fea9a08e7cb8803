"""The gRPC server's guards, with a sink that acknowledges only when told to."""

import threading
from concurrent.futures import Future
from contextlib import ExitStack, closing
from itertools import repeat

import grpc
import pytest
import trustme
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.integration.test_gateway import BEARER, OWNER, TOKEN, Code, failure_of, flows
from tests.servers.processes import free_port, wait_for
from tocsin.adapters.snapshots import RedisSnapshots
from tocsin.apps.gateway.access import require_safe
from tocsin.apps.gateway.ingest import WINDOW_BYTES, Ingest
from tocsin.apps.gateway.logins import Logins
from tocsin.apps.gateway.server import SERVICE, Server, handlers
from tocsin.config import GatewaySettings, Settings
from tocsin.engine.assessor import Assessor
from tocsin.errors import TocsinError, Unavailable
from tocsin.rpc.gateway_pb2 import AssessLoginRequest, IngestResponse
from tocsin.rpc.gateway_pb2_grpc import GatewayStub

ASSESS = AssessLoginRequest(login=OWNER)


class Gateway:
    def __init__(self, stack, **options):
        self.records, self.deliveries, self.is_holding = [], [], False
        settings = Settings(gateway={"port": free_port(), **options}, redis={"url": f"redis://127.0.0.1:{free_port()}"})
        snapshots = stack.enter_context(closing(RedisSnapshots(settings)))
        logins = Logins(settings.gateway, Assessor(settings, snapshots, lambda view: None), None)
        self.server = stack.enter_context(closing(Server(settings.gateway, handlers(Ingest(settings, self), logins))))
        self.channel = stack.enter_context(grpc.insecure_channel(self.server.address))
        self.stub, self.port = GatewayStub(self.channel), settings.gateway.port
        stack.callback(self.acknowledge)

    def put(self, key, record):
        self.records.append(record)
        self.deliveries.append(delivery := Future())
        if not self.is_holding:
            delivery.set_result(None)
        return delivery

    def acknowledge(self):
        self.is_holding = False
        for delivery in list(self.deliveries):
            if not delivery.done():
                delivery.set_result(None)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **options: Gateway(stack, **options)


@pytest.fixture
def tls(tmp_path):
    authority, files = trustme.CA(), {name: tmp_path / name for name in ("cert_file", "key_file", "client_ca_file")}
    own = authority.issue_cert("127.0.0.1")
    for path, pem in zip(
        files.values(), [own.cert_chain_pems[0], own.private_key_pem, authority.cert_pem], strict=True
    ):
        pem.write_to_path(path)
    return authority, files


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "set gateway.token or gateway.client_ca_file"),
        ({"host": "::", "tls_by_proxy": True}, "set gateway.token"),
        ({"host": "gateway.example.org", "cert_file": "a", "key_file": "b"}, "set gateway.token"),
        ({"host": "0.0.0.0", "token": TOKEN}, "or gateway.tls_by_proxy"),
        ({"host": "0.0.0.0", "client_ca_file": "a", "tls_by_proxy": True}, "client_ca_file needs TLS"),
        ({"token": " " * 20}, "at least 16"),
        ({"cert_file": "a"}, "needs both"),
    ],
)
def test_unsafe_settings_are_refused(options, cause):
    with pytest.raises(TocsinError, match=cause):
        require_safe(GatewaySettings(**options))


def test_safe_settings_pass():
    require_safe(GatewaySettings(host="0.0.0.0", token=TOKEN, tls_by_proxy=True))
    require_safe(GatewaySettings(host="0.0.0.0", cert_file="a", key_file="b", client_ca_file="c"))
    require_safe(GatewaySettings(host="::1"))


def test_busy_port_and_unusable_key_are_named(serve, tls):
    with pytest.raises(TocsinError, match=r"cannot listen on .* \(gateway.port\)"):
        serve(port=serve().port)
    with pytest.raises(TocsinError, match="must be unencrypted PEM"):
        serve(**tls[1] | {"key_file": tls[1]["cert_file"]})


def test_token_guards_all_but_health(serve):
    gateway = serve(token=TOKEN + "\n")
    for metadata in ([], [("authorization", f"Bearer {TOKEN}x")], [("authorization", f"Basic {TOKEN}")]):
        assert failure_of(gateway.stub.Ingest, flows(1), metadata=metadata)[0] == Code.UNAUTHENTICATED
        assert failure_of(gateway.stub.AssessLogin, ASSESS, metadata=metadata)[0] == Code.UNAUTHENTICATED
        assert (
            failure_of(list, gateway.stub.IngestStream(iter([flows(1)]), metadata=metadata))[0] == Code.UNAUTHENTICATED
        )
    assert failure_of(ProtoReflectionDescriptorDatabase(gateway.channel).get_services)[0] == Code.UNAUTHENTICATED
    assert gateway.records == []
    assert HealthStub(gateway.channel).Check(HealthCheckRequest(service=SERVICE)).status == 1
    assert gateway.stub.Ingest(flows(1), metadata=BEARER).accepted == 1


def test_reflection_describes_the_service(serve):
    described = ProtoReflectionDescriptorDatabase(serve().channel)
    assert SERVICE in described.get_services()
    assert described.FindFileContainingSymbol(SERVICE).name == "tocsin/v1/gateway.proto"


def test_client_certificate_is_required(serve, tls):
    authority, files = tls
    gateway = serve(**files)

    def ingest(issuer):
        own = issuer and issuer.issue_cert("caller")
        pems = [authority.cert_pem, *([own.private_key_pem, own.cert_chain_pems[0]] if own else [])]
        credentials = grpc.ssl_channel_credentials(*(pem.bytes() for pem in pems))
        with grpc.secure_channel(gateway.server.address, credentials) as channel:
            return GatewayStub(channel).Ingest(flows(1))

    assert ingest(authority).accepted == 1
    for refused in [(ingest, None), (ingest, trustme.CA()), (gateway.stub.Ingest, flows(1))]:
        assert failure_of(*refused)[0] == Code.UNAVAILABLE


def test_requests_past_a_limit_store_nothing(serve):
    gateway = serve(max_batch_events=10, max_message_bytes=2000)
    assert "more than 10 events" in failure_of(gateway.stub.Ingest, flows(*range(11)))[1]
    assert failure_of(gateway.stub.Ingest, flows(*range(100)))[0] == Code.RESOURCE_EXHAUSTED
    assert failure_of(list, gateway.stub.IngestStream(iter([flows(*range(100))])))[0] == Code.RESOURCE_EXHAUSTED
    assert failure_of(gateway.channel.unary_unary(f"/{SERVICE}/Ingest"), b"\x0a\x7fshort")[0] == Code.INVALID_ARGUMENT
    assert gateway.records == []
    assert gateway.stub.Ingest(flows(*range(10))).accepted == 10


def test_fields_of_a_later_release_are_left_out(serve):
    ingest = serve().channel.unary_unary(f"/{SERVICE}/Ingest", response_deserializer=IngestResponse.FromString)
    assert ingest(b"\x78\x01" + flows(1, 2).SerializeToString()).accepted == 2


def test_rates_are_limited(serve):
    stub = serve(max_events_per_second=1, max_queries_per_second=1).stub
    assert stub.Ingest(flows(1, 2), timeout=30).accepted == 2
    assert "max_events_per_second" in failure_of(stub.Ingest, flows(*range(99)), timeout=30)[1]
    assert Code.RESOURCE_EXHAUSTED in {call.code() for call in [stub.AssessLogin.future(ASSESS) for _ in range(9)]}


def test_stream_is_held_back_until_the_sink_catches_up(serve):
    gateway = serve()
    gateway.is_holding = True
    responses = gateway.stub.IngestStream(repeat(flows(*range(5000)), 40))
    wait_for(lambda: sum(map(len, gateway.records)) > 0.9 * WINDOW_BYTES, "the window to fill")
    for _ in range(50):  # A stream that was not held back would meanwhile be read to its end.
        gateway.stub.AssessLogin(ASSESS)
    assert sum(map(len, gateway.records)) < 1.2 * WINDOW_BYTES
    gateway.acknowledge()
    assert [one.accepted for one in responses] == [5000] * 40


def test_stream_is_answered_up_to_the_request_that_failed(serve):
    gateway = serve()
    gateway.is_holding = True
    responses = gateway.stub.IngestStream(repeat(flows(1), 3))
    wait_for(lambda: len(gateway.deliveries) == 3, "all three to be read")
    gateway.deliveries[1].set_exception(Unavailable("lost"))
    gateway.acknowledge()
    assert next(responses).accepted == 1
    assert failure_of(next, responses) == (Code.UNAVAILABLE, "lost")


def test_open_streams_starve_no_assessment_and_free_their_slots(serve):
    gateway, ended = serve(), threading.Event()

    def idle():
        yield flows(1)
        ended.wait()

    streams = [gateway.stub.IngestStream(idle()) for _ in range(64)]
    assert all(next(stream).accepted for stream in streams)
    extra = [gateway.stub.IngestStream(idle()) for _ in range(64)]
    assert {stream.code() for stream in extra} == {Code.RESOURCE_EXHAUSTED}
    assert gateway.stub.AssessLogin(ASSESS, timeout=30).degraded
    for stream in streams:
        stream.cancel()
    ended.set()
    wait_for(lambda: not gateway.stub.Ingest.future(flows(1)).exception(), "a slot")
