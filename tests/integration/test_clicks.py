"""Clicks from an application and from a web server, through real Kafka and Redis."""

import msgspec

from tests.recovery.story import published_ids, stored_entities, undisturbed
from tests.visitors import shop
from tocsin.client import Click, Producer
from tocsin.detectors.clicks import VIEWS


def test_services_find_and_store_what_a_scan_does(deployment):
    line = b'192.0.2.200 - - [01/Jan/2026:12:00:00 +0000] "GET /cart HTTP/1.1" 200 5'
    deployment.configure(state={"idle_seconds": 10**9}, clicks={"idle_seconds": 10**9})
    service = deployment.start("all")
    with Producer(deployment.settings.kafka) as producer:
        producer.send_record(line, key="shop")
        for record in shop(8):
            producer.send(msgspec.json.decode(record, type=Click), key="shop")
    deployment.wait_detected("clicks")
    ids, entities = undisturbed(deployment, [line, *shop(8)], VIEWS)
    assert set(published_ids(deployment)) == ids
    assert stored_entities(deployment, VIEWS).keys() == entities.keys()
    deployment.wait_consumed("notifier", "findings")
    worst = {one["subject"]: one["severity"] for one in deployment.json_lines("incidents", "-o", "incidents")}
    assert worst == {
        "user:user0-1": "high",
        "user:user0-2": "medium",
        "ip:203.0.113.0": "medium",
        "ip:203.0.113.1": "low",
    }
    assert service.metric("tocsin_records_total", outcome="rejected") == 0
