import json
from datetime import UTC, datetime

import pytest

from tests.servers.processes import free_port
from tests.traffic import parsed
from tocsin.client import Flow, Producer, Unavailable
from tocsin.config import KafkaSettings


def test_events_arrive_in_the_native_form(deployment):
    time = datetime(2025, 3, 1, 12, tzinfo=UTC)
    with Producer(deployment.broker.address, topic=deployment.topic("raw")) as producer:
        for port in range(100):
            producer.send(Flow(time, "10.0.0.5", "2001:db8::1", "tcp", dst_port=port, state="REJ"), key="sensor")
    records = [message.value() for message in deployment.read("raw")]
    assert [event["dst_port"] for event in parsed(records)] == list(range(100))
    assert parsed(records)[0] == json.loads(records[0])


@pytest.mark.parametrize("fault", [{"dst_port": 70000}, {"dst_ip": "example.org"}, {"duration": float("nan")}])
def test_invalid_event_is_refused_before_it_is_sent(deployment, fault):
    fields = {"time": 1.0, "src_ip": "10.0.0.5", "dst_ip": "10.0.0.6", "protocol": "tcp"} | fault
    with Producer(deployment.settings.kafka) as producer, pytest.raises(ValueError, match=next(iter(fault))):
        producer.send(Flow(**fields))
    assert deployment.read("raw") == []


def test_record_that_kafka_refuses_is_reported(deployment):
    producer = Producer(deployment.settings.kafka)
    with pytest.raises(Unavailable), producer:
        producer.send_record(b"x" * 2_000_000)


def test_missing_topic_names_the_remedy(kafka):
    settings = KafkaSettings(bootstrap_servers=[kafka.address], prefix="absent", timeout_seconds=1)
    with Producer(settings) as producer, pytest.raises(Unavailable, match="tocsin topics"):
        producer.send_record(b"{}")


def test_unreachable_broker_is_named():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=address):
        Producer(KafkaSettings(bootstrap_servers=[address], timeout_seconds=1))
