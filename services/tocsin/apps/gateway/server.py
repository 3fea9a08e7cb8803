"""The gRPC server, with health and reflection."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from tocsin.apps.gateway import access
from tocsin.apps.gateway.ingest import Ingest
from tocsin.apps.gateway.limits import Context, Slots
from tocsin.apps.gateway.logins import LISTINGS, Logins
from tocsin.apps.gateway.vitals import CALIBRATIONS, EXPANSIONS
from tocsin.config import GatewaySettings
from tocsin.errors import TocsinError
from tocsin.rpc import gateway_pb2 as messages

SERVICE = "tocsin.v1.Gateway"
# Threads that no call which can last long is able to take.
ASSESS_THREADS = 32
REFLECTIONS = 8
WAITING_CALLS = 2048
# A caller that has vanished would otherwise keep its slots.
KEEPALIVE_MS = 60_000
GRACE_SECONDS = 5


class _Reflection:
    def __init__(self) -> None:
        self._servicer = reflection.ReflectionServicer([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME])
        self._slots = Slots(REFLECTIONS, f"{REFLECTIONS} reflection streams are open already")

    def ServerReflectionInfo(self, requests: Iterator[Any], context: Context) -> Iterator[Any]:  # noqa: N802
        with self._slots.held(context):
            yield from self._servicer.ServerReflectionInfo(requests, context)


def handlers(ingest: Ingest, logins: Logins) -> dict[str, Any]:
    ingested = messages.IngestResponse.SerializeToString
    return {
        "Ingest": grpc.stream_unary_rpc_method_handler(ingest.batch, None, ingested),
        "IngestStream": grpc.stream_stream_rpc_method_handler(ingest.stream, None, ingested),
        "AssessLogin": grpc.unary_unary_rpc_method_handler(
            logins.assess, messages.AssessLoginRequest.FromString, messages.AssessLoginResponse.SerializeToString
        ),
        "ListIntruders": grpc.unary_unary_rpc_method_handler(
            logins.list_intruders,
            messages.ListIntrudersRequest.FromString,
            messages.ListIntrudersResponse.SerializeToString,
        ),
    }


class Server:
    """Listens from when it is made. Raises TocsinError for settings that would leave it open to others."""

    def __init__(self, settings: GatewaySettings, methods: dict[str, Any]) -> None:
        access.require_safe(settings)
        credentials = access.credentials(settings)
        threads = settings.max_ingest_calls + LISTINGS + CALIBRATIONS + EXPANSIONS + REFLECTIONS + ASSESS_THREADS
        self._server = grpc.server(
            ThreadPoolExecutor(threads, thread_name_prefix="grpc"),
            handlers=[grpc.method_handlers_generic_handler(SERVICE, methods)],
            interceptors=[access.TokenCheck(settings.token.get_secret_value())] if settings.token else [],
            options=[
                ("grpc.max_receive_message_length", settings.max_message_bytes),
                ("grpc.keepalive_time_ms", KEEPALIVE_MS),
                ("grpc.so_reuseport", 0),  # Or a second gateway would silently take some of the callers.
            ],
            maximum_concurrent_rpcs=threads + WAITING_CALLS,
        )
        self._health = health.HealthServicer()
        self._health.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection_pb2_grpc.add_ServerReflectionServicer_to_server(_Reflection(), self._server)
        host = settings.host.strip("[]")
        self.address = f"[{host}]:{settings.port}" if ":" in host else f"{host}:{settings.port}"
        try:
            if credentials:
                self._server.add_secure_port(self.address, credentials)
            else:
                self._server.add_insecure_port(self.address)
        except RuntimeError:
            raise TocsinError(
                f"cannot listen on {self.address} (gateway.port): it is in use, or is not this machine's"
            ) from None
        self._server.start()

    def close(self) -> None:
        """Takes no new call, and gives those under way a moment to finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(GRACE_SECONDS).wait()
