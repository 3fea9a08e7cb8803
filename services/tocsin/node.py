"""A sensor node: it sends readings to the gateway compressed, and takes part in the fleet's calibration.

from tocsin.client import Node, Vitals

with grpc.insecure_channel("localhost:50051") as channel:
    node = Node(channel, "ward-3")
    node.send([Vitals(time.time(), "bed-7", heart_rate=71, spo2=97), ...])
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import grpc
import numpy as np
from msgspec.structs import asdict, astuple

from tocsin.engine.fleet import Encoder, Report
from tocsin.errors import Unavailable
from tocsin.events import Vitals
from tocsin.events.vitals import CHANNELS
from tocsin.formats.codes import epoch_seconds
from tocsin.formats.native import checked
from tocsin.methods.compression import MAX_DECIMALS, Basis
from tocsin.rpc import gateway_pb2 as messages
from tocsin.rpc.gateway_pb2_grpc import GatewayStub

PACKET_READINGS = 256


class _UnknownBasis(Unavailable):
    pass


class Node:
    """Not for several threads at once. Methods block, and raise `Unavailable` if the gateway does not take a call."""

    def __init__(self, channel: grpc.Channel, name: str, *, token: str | None = None, timeout: float = 30) -> None:
        """`name` is this node's own in the fleet, and should be the same after a restart."""
        self._stub: Any = GatewayStub(channel)  # type: ignore[no-untyped-call]
        self._name, self._encoder = name, Encoder()
        self._options = {"timeout": timeout, "metadata": [("authorization", f"Bearer {token}")] if token else None}
        self.bytes_sent = 0
        """Of the readings' messages."""

    def send(self, readings: Sequence[Vitals]) -> None:
        """Returns once Kafka has them. Raises ValueError, and sends nothing, if one of them is not valid.

        The more readings of a patient it is given at once, the more it saves.
        """
        runs: dict[tuple[str, str], list[tuple[Any, ...]]] = defaultdict(list)
        for time, patient, device, *values in (astuple(checked(reading)) for reading in readings):
            runs[str(patient), "" if device is None else str(device)].append((epoch_seconds(time), *values))
        tables = {names: np.array(rows, float) for names, rows in runs.items()}
        for table in tables.values():
            table[:, 1:] = np.where(table[:, 1:] > 0, table[:, 1:].round(MAX_DECIMALS), np.nan)
        if self._encoder.should_report:
            with suppress(Unavailable):  # Readings do not wait for a basis.
                self.calibrate()
        try:
            self._ingest(tables)
        except _UnknownBasis:
            self._encoder.adopt(None, np.inf)
            self._ingest(tables)
        for table in tables.values():
            self._encoder.count(table[:, 1:])

    def calibrate(self) -> dict[str, messages.ChannelStatistics]:
        """Report a summary of all that it has sent, take the fleet's basis, and return the fleet's statistics.

        `send` does this whenever it has no basis, or its approximation error has passed the threshold.
        """
        encoder = self._encoder
        request = messages.CalibrateRequest(
            node=self._name,
            summary=asdict(Report.of(encoder.summary)),
            basis=encoder.version,
            approximation_error=encoder.error,
        )
        reply = self._call(self._stub.Calibrate, request)
        fields = (list(getattr(reply.basis, name)) for name in Basis.__struct_fields__[1:])
        encoder.adopt(Basis(reply.basis.version, *fields) if reply.basis.version else None, reply.refit_error)
        return dict(zip(CHANNELS, reply.fleet, strict=True))

    def _ingest(self, tables: dict[tuple[str, str], Any]) -> None:
        request = messages.IngestCompressedRequest()
        for (patient, device), table in tables.items():
            for part in np.split(table, range(PACKET_READINGS, len(table), PACKET_READINGS)):
                packet = asdict(self._encoder.encode((patient, device), part[:, 0], part[:, 1:]))
                request.packets.add(patient=patient, device=device, basis=self._encoder.version, **packet)
        rejections = self._call(self._stub.IngestCompressed, request).rejections
        self.bytes_sent += request.ByteSize()
        if rejections:
            raise Unavailable(f"the gateway rejected {len(rejections)} of the readings: {rejections[0].reason}")

    def _call(self, method: Any, request: Any) -> Any:
        try:
            return method(request, **self._options)
        except grpc.RpcError as error:
            kind = _UnknownBasis if error.code() == grpc.StatusCode.FAILED_PRECONDITION else Unavailable
            raise kind(f"the gateway answered {error.code().name}: {error.details()}") from None
