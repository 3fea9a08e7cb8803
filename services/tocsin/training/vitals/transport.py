"""Recordings as they would arrive in other ways: compressed, or with each channel in a record of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.config.vitals import VitalsSettings
from tocsin.engine.fleet import ClusterHead, Encoder, MemoryStore
from tocsin.events.vitals import CHANNELS, measures
from tocsin.methods import compression
from tocsin.methods.pca import Summary
from tocsin.rpc import events_pb2, gateway_pb2
from tocsin.training.vitals.recordings import START, Recording

PACKET_READINGS = 30


def apart(recording: Recording) -> tuple[Recording, NDArray[np.intp]]:
    """Also gives the reading that each record comes from."""
    readings, channels = np.nonzero(~np.isnan(recording.values))
    values = np.full((len(readings), len(CHANNELS)), np.nan)
    values[np.arange(len(readings)), channels] = recording.values[readings, channels]
    return replace(recording, times=recording.times[readings], values=values), readings


def _packed_bytes(patient: str, packet: compression.Packet, version: int) -> int:
    return gateway_pb2.CompressedVitals(patient=patient, basis=version, **msgspec.structs.asdict(packet)).ByteSize()


def _plain_bytes(part: Recording) -> int:
    events = [
        events_pb2.Event(
            vitals={"time": START + time, "patient": part.patient, **dict(zip(CHANNELS, row, strict=True))}
        )
        for time, row in zip(part.times.tolist(), measures(part.values), strict=True)
    ]
    return gateway_pb2.IngestRequest(events=events).ByteSize()


class Fleet:
    """A node for each patient, and a cluster head that the training patients have calibrated."""

    def __init__(self, calibrators: Sequence[Recording]) -> None:
        self._head = ClusterHead(VitalsSettings(), MemoryStore())
        # The first basis is fitted to the first report, so that one stands for them all.
        self._head.calibrate("training", Summary.merged(Summary.of(one.values) for one in calibrators), 0, 0)
        self.counts: Counter[str] = Counter()
        self.errors: list[NDArray[np.float64]] = []

    def _report(self, node: str, encoder: Encoder) -> None:
        calibration = self._head.calibrate(node, encoder.summary, encoder.version, encoder.error)
        self.counts["refits"] += bool(calibration.basis and encoder.version not in (0, calibration.basis.version))
        encoder.adopt(calibration.basis, calibration.refit_error)

    def carry(self, recording: Recording) -> Recording:
        """The recording as the gateway would reconstruct it."""
        encoder, parts = Encoder(), []
        self._report(recording.patient, encoder)
        for start in range(0, len(recording), PACKET_READINGS):
            part = recording[start : start + PACKET_READINGS]
            packet = encoder.encode((part.patient, ""), part.times, part.values)
            encoder.count(part.values)
            parts.append(compression.decode(packet, self._head.basis(encoder.version))[1])
            self.counts.update(
                readings=len(part),
                whole=sum(mask >= compression.WHOLE for mask in packet.masks),
                compressed_bytes=_packed_bytes(part.patient, packet, encoder.version),
                whole_bytes=_packed_bytes(
                    part.patient, compression.encode(part.times, part.values, None, compression.Trail())[0], 0
                ),
                plain_bytes=_plain_bytes(part),
            )
            if encoder.should_report:
                self._report(recording.patient, encoder)
        self.errors.append(np.abs(np.vstack(parts) - recording.values) / compression.TOLERANCES)
        return replace(recording, values=np.vstack(parts))
