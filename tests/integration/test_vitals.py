"""Readings through real services, from a producer and from sensor nodes."""

import threading
import time

import grpc
import msgspec
import numpy as np
import pytest

from tests.integration.test_webhook import Receiver
from tests.servers.processes import wait_for
from tests.ward import readings, steady
from tocsin.client import Node, Producer, Vitals
from tocsin.events.vitals import CHANNELS, PRESSURE, PULSE
from tocsin.formats import parcels
from tocsin.methods.compression import TOLERANCES, WHOLE
from tocsin.rpc import gateway_pb2 as messages
from tocsin.rpc.gateway_pb2_grpc import GatewayStub


def events(values, patient, start):
    return [msgspec.json.decode(record, type=Vitals) for record in readings(values, patient, start)]


def test_a_ward_reaches_the_clinical_route_and_no_other(deployment):
    start, low, shifted = int(time.time()) - 200 * 60, steady(200, 1), steady(200, 2)
    low[150:175, PRESSURE:] *= np.linspace(0.8, 0.5, 25)[:, None]
    shifted[150:180, PULSE] -= 25
    ward = (
        events(low, "name-low", start) + events(shifted, "name-shifted", start) + events(steady(20), "name-left", start)
    )
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        deployment.configure(webhook={"url": receiver.url}, clinical={"webhook": {"url": receiver.url}})
        with Producer(deployment.settings.kafka) as producer:
            for event in sorted(ward, key=lambda event: event.time):
                producer.send(event, key="ward")
        service = deployment.start("all")
        expected = {
            ("patient_deterioration", "name-low"),
            ("sensor_fault", "name-shifted"),
            ("sensor_silent", "name-left"),
        }

        def heard():
            return {(body["finding"]["rule"], body["finding"]["entities"]["patient"]) for *_, body in receiver.requests}

        wait_for(lambda: heard() >= expected, "all three rules")
        receiver.shutdown()
    assert service.metric("tocsin_deliveries_total", channel="clinical.webhook") > 0
    assert service.metric("tocsin_deliveries_total", channel="webhook") == 0
    assert service.metric("tocsin_clinical_incidents_total", severity="high") == 1
    assert service.metric("tocsin_incidents_total", severity="high") == 0
    assert "name-" not in service.get("/metrics")[1] + service.log_path.read_text()
    assert len(deployment.json_lines("incidents", "--clinical", "-o", "incidents")) == 3


def test_nodes_calibrate_and_send_compressed_through_the_gateway(deployment):
    gateway = deployment.start("gateway").wait_ready()
    values, start = {"a": steady(240, 1), "b": (steady(240, 2) * 1.02).round(1)}, int(time.time()) - 86400
    with grpc.insecure_channel(f"127.0.0.1:{gateway.grpc_port}") as channel:
        nodes = {name: Node(channel, f"node-{name}") for name in values}
        for first in range(0, 240, 40):
            if first == 160:
                deployment.redis.client.flushall()  # The nodes' bases are lost, but none of their readings.
            for name, node in nodes.items():
                node.send(events(values[name], name, start)[first : first + 40])
        fleet = [node.calibrate() for node in [*nodes.values()] * 2][-1]

        stub, packet = GatewayStub(channel), {"patient": "a", "start": start, "masks": [WHOLE | 1], "numbers": [70]}
        for change, code in (({"basis": 7}, "FAILED_PRECONDITION"), ({"numbers": []}, "INVALID_ARGUMENT")):
            with pytest.raises(grpc.RpcError) as refusal:
                stub.IngestCompressed(messages.IngestCompressedRequest(packets=[packet, packet | change]))
            assert refusal.value.code().name == code
        with pytest.raises(grpc.RpcError, match="a summary has 64"):
            stub.Calibrate(messages.CalibrateRequest(node="c"))

    pooled = np.vstack(list(values.values()))
    assert [fleet[name].count for name in CHANNELS] == [480] * 8
    assert [fleet[name].variance for name in CHANNELS] == pytest.approx(pooled.var(axis=0), rel=1e-6)
    arrived = [one for message in deployment.read("raw") for one in parcels.unwrap(message.value())]
    for name, sent in values.items():
        own = sorted(
            (one.time, *(getattr(one, channel) for channel in CHANNELS)) for one in arrived if one.patient == name
        )
        assert [row[0] for row in own] == list(range(start, start + 240 * 60, 60))
        assert 0 < np.max(np.abs(np.array(own)[:, 1:] - sent) / TOLERANCES) <= 1 + 1e-6
        assert nodes[name].bytes_sent < 240 * 20
