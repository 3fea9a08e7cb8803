"""The gateway's own server, doing nothing. On the first port it decodes what it discards, and on the second not."""

import signal
import sys
from collections.abc import Iterator
from typing import Any

import grpc

from tocsin.apps.gateway.server import Server
from tocsin.config import GatewaySettings
from tocsin.rpc.gateway_pb2 import IngestRequest


def _discard(requests: Iterator[Any], context: Any) -> Iterator[bytes]:
    return (b"" for _ in requests)


def _methods(decode: Any) -> dict[str, Any]:
    return {
        "Ingest": grpc.unary_unary_rpc_method_handler(lambda request, context: b"", decode),
        "IngestStream": grpc.stream_stream_rpc_method_handler(_discard, decode),
        "AssessLogin": grpc.unary_unary_rpc_method_handler(lambda request, context: b""),
    }


if __name__ == "__main__":
    servers = [
        Server(GatewaySettings(port=int(port)), _methods(decode))
        for port, decode in zip(sys.argv[1:], [IngestRequest.FromString, None], strict=True)
    ]
    signal.pause()
