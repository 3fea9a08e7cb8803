"""Who may call the gateway: loopback, a token, and TLS."""

import hashlib
import hmac
import ipaddress
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

from tocsin.apps.gateway.limits import Context, refuse
from tocsin.config import GatewaySettings
from tocsin.errors import TocsinError

MIN_TOKEN_LENGTH = 16
# Probes cannot send a token, and learn only whether the gateway is up.
_OPEN = "/grpc.health.v1.Health/"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def require_safe(settings: GatewaySettings) -> None:
    if bool(settings.cert_file) != bool(settings.key_file):
        raise TocsinError("TLS needs both gateway.cert_file and gateway.key_file")
    if settings.client_ca_file and not settings.cert_file:
        raise TocsinError("gateway.client_ca_file needs TLS; set gateway.cert_file and gateway.key_file")
    if settings.token is not None:
        token = settings.token.get_secret_value().strip()
        if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
            raise TocsinError(
                f"gateway.token needs at least {MIN_TOKEN_LENGTH} ASCII characters; `openssl rand -hex 32` makes one"
            )
    if _is_loopback(settings.host):
        return
    exposed = f"gateway.host is {settings.host}, which others can reach"
    if not (settings.token or settings.client_ca_file):
        raise TocsinError(f"{exposed}; set gateway.token or gateway.client_ca_file")
    if not (settings.cert_file or settings.tls_by_proxy):
        raise TocsinError(
            f"{exposed}; set gateway.cert_file and gateway.key_file, or gateway.tls_by_proxy if a proxy provides TLS"
        )


def credentials(settings: GatewaySettings) -> grpc.ServerCredentials | None:
    cert, key, ca = settings.cert_file, settings.key_file, settings.client_ca_file
    if not (cert and key):
        return None
    # gRPC would say only that it cannot listen.
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _require_usable("gateway.cert_file and key_file", [cert, key], lambda: trial.load_cert_chain(cert, key, ""))
    if ca:
        _require_usable("gateway.client_ca_file", [ca], lambda: trial.load_verify_locations(ca))
    pairs = [(key.read_bytes(), cert.read_bytes())]
    return grpc.ssl_server_credentials(pairs, ca.read_bytes() if ca else None, require_client_auth=bool(ca))


def _require_usable(setting: str, paths: list[Path], load: Callable[[], None]) -> None:
    try:
        load()
    except OSError as error:
        named = " and ".join(map(str, paths))
        raise TocsinError(f"cannot use {named} ({setting}), which must be unencrypted PEM: {error}") from None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.strip().encode()).digest()


def _unauthenticated(requests: object, context: Context) -> Any:
    refuse(context, grpc.StatusCode.UNAUTHENTICATED, "send gateway.token as `authorization: Bearer TOKEN`")


class TokenCheck(grpc.ServerInterceptor):
    """Digests are compared, so the time taken shows neither the token's bytes nor its length."""

    def __init__(self, token: str) -> None:
        self._digest = _digest(token)
        # As a stream, it answers without waiting for a request.
        self._refusal: Any = grpc.stream_stream_rpc_method_handler(_unauthenticated)

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        scheme, _, token = dict(handler_call_details.invocation_metadata).get("authorization", "").partition(" ")
        is_known = hmac.compare_digest(_digest(token), self._digest) and scheme.lower() == "bearer"
        if is_known or handler_call_details.method.startswith(_OPEN):
            return continuation(handler_call_details)
        return self._refusal
