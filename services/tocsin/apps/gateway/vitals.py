"""`Calibrate` and `IngestCompressed`: the gateway as the cluster head of a fleet of sensor nodes."""

from typing import Any, TypeVar

import grpc
import msgspec
import numpy as np

from tocsin.apps.gateway.ingest import Ingest
from tocsin.apps.gateway.limits import Context, Slots, refuse
from tocsin.config import GatewaySettings
from tocsin.engine.fleet import ClusterHead, Report
from tocsin.errors import Unavailable
from tocsin.events.rows import MAX_TEXT
from tocsin.events.vitals import CHANNELS, measures
from tocsin.methods.compression import Basis, Packet, decode
from tocsin.rpc import gateway_pb2 as messages

CALIBRATIONS, EXPANSIONS = 4, 32

Struct = TypeVar("Struct", bound=msgspec.Struct)


def _as_struct(message: Any, kind: type[Struct]) -> Struct:
    values = (getattr(message, name) for name in kind.__struct_fields__)
    return kind(*(value if isinstance(value, int | float) else list(value) for value in values))


class Fleet:
    def __init__(self, settings: GatewaySettings, head: ClusterHead, ingest: Ingest) -> None:
        self._head, self._ingest, self._most = head, ingest, settings.max_batch_events
        self._calibrations = Slots(CALIBRATIONS, f"{CALIBRATIONS} calibrations are under way already")
        self._expansions = Slots(EXPANSIONS, f"{EXPANSIONS} compressed requests are being expanded already")

    def handlers(self) -> dict[str, Any]:
        unary = grpc.unary_unary_rpc_method_handler
        return {
            "Calibrate": unary(
                self.calibrate, messages.CalibrateRequest.FromString, messages.CalibrateResponse.SerializeToString
            ),
            "IngestCompressed": unary(
                self.ingest, messages.IngestCompressedRequest.FromString, messages.IngestResponse.SerializeToString
            ),
        }

    def calibrate(self, request: messages.CalibrateRequest, context: Context) -> messages.CalibrateResponse:
        try:
            if not 0 < len(request.node) <= MAX_TEXT:
                raise ValueError(f"node must name the sender in 1 to {MAX_TEXT} characters")
            summary = _as_struct(request.summary, Report).summary()
            with self._calibrations.held(context):
                found = self._head.calibrate(request.node, summary, request.basis, request.approximation_error)
        except ValueError as fault:
            refuse(context, grpc.StatusCode.INVALID_ARGUMENT, str(fault))
        except Unavailable as error:
            refuse(context, grpc.StatusCode.UNAVAILABLE, str(error))
        fleet, basis = found.fleet, msgspec.structs.asdict(found.basis) if found.basis else None
        response = messages.CalibrateResponse(basis=basis, refit_error=found.refit_error)
        for count, mean, variance, low, high in zip(
            fleet.count, fleet.mean, fleet.variance, fleet.minimum, fleet.maximum, strict=True
        ):
            response.fleet.add(count=int(count), mean=mean, variance=variance, minimum=low, maximum=high)
        return response

    def ingest(self, request: messages.IngestCompressedRequest, context: Context) -> messages.IngestResponse:
        """Readings go on in order of time, since a patient's devices may each have sent a packet."""
        if sum(max(len(packet.masks), 1) for packet in request.packets) > self._most:
            why = f"the request has more than {self._most} readings (gateway.max_batch_events); split it"
            refuse(context, grpc.StatusCode.INVALID_ARGUMENT, why)
        with self._expansions.held(context):
            readings = [one for pair in enumerate(request.packets) for one in self._readings(*pair, context)]
            order = np.argsort([reading["time"] for reading in readings], kind="stable").tolist()
            expanded = messages.IngestRequest(events=[{"vitals": readings[at]} for at in order]).SerializeToString()
        response = self._ingest.batch(iter([expanded]), context)
        for rejection in response.rejections:
            rejection.index = order[rejection.index]
        return response

    def _readings(self, number: int, packet: messages.CompressedVitals, context: Context) -> list[dict[str, Any]]:
        try:
            if max(len(packet.patient), len(packet.device)) > MAX_TEXT:
                raise ValueError(f"a name in it is longer than {MAX_TEXT} characters")
            times, values = decode(_as_struct(packet, Packet), self._basis(packet.basis, context))
        except ValueError as fault:
            refuse(context, grpc.StatusCode.INVALID_ARGUMENT, f"packet {number} is not valid: {fault}")
        names = {"patient": packet.patient, "device": packet.device}
        rows = zip(times.tolist(), measures(values), strict=True)
        return [{"time": time, **names, **dict(zip(CHANNELS, row, strict=True))} for time, row in rows]

    def _basis(self, version: int, context: Context) -> Basis | None:
        try:
            basis, why = self._head.basis(version) if version else None, "it is not known"
        except Unavailable as error:
            basis, why = None, str(error)
        if version and basis is None:
            why = f"basis {version} cannot be used ({why}); send the readings whole, and calibrate again"
            refuse(context, grpc.StatusCode.FAILED_PRECONDITION, why)
        return basis
