"""Workers that lose their partition, their reply or their Redis."""

import signal

import psutil
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from tests.recovery.story import (
    assert_nothing_lost_or_doubled,
    published_ids,
    records,
    stored_entities,
    undisturbed,
    victim,
)
from tests.servers.deployment import keyed
from tests.servers.processes import wait_for

HALF = 8000


def start_on_first_half(deployment):
    deployment.publish(records()[:HALF])
    deployment.start("router")
    network = deployment.start("network")
    deployment.wait_detected()
    return network


def logged(service, message):
    return any(entry["message"].startswith(message) for entry in service.logs())


def test_frozen_worker_cannot_write_when_it_wakes(deployment):
    deployment.publish(records())
    deployment.start("router")
    frozen = deployment.start("network", victim(deployment, "before the script", "SIGSTOP"))
    wait_for(lambda: psutil.Process(frozen.process.pid).status() == psutil.STATUS_STOPPED, "the freeze")
    deployment.start("network")
    deployment.wait_detected()
    frozen.process.send_signal(signal.SIGCONT)
    wait_for(lambda: frozen.metric("tocsin_restarts_total") == 1, "the worker to find that it was replaced")
    frozen.wait_ready()
    assert "no longer holds this worker's token" in frozen.log_path.read_text()
    assert_nothing_lost_or_doubled(deployment)


def test_lost_reply_to_a_commit_is_resolved_by_reading_redis(deployment):
    deployment.publish(records())
    deployment.start("router")
    network = deployment.start("network", victim(deployment, "losing a reply"))
    assert_nothing_lost_or_doubled(deployment)
    assert logged(network, "reloading state")
    assert network.metric("tocsin_restarts_total") == 0


def test_lost_commits_to_kafka_are_repeated(deployment):
    deployment.publish(records()[:100])
    deployment.start("router", victim(deployment, "losing offsets"))
    deployment.wait_consumed("router", "raw")


def test_workers_joining_and_leaving_hand_state_over(deployment):
    first = start_on_first_half(deployment)
    second = deployment.start("network")
    wait_for(lambda: second.metric("tocsin_entities"), "the second worker to take partitions")
    deployment.publish(records()[HALF : HALF + 3000])
    assert first.stop() == 0
    deployment.publish(records()[HALF + 3000 :])
    assert_nothing_lost_or_doubled(deployment)


def test_emptied_redis_is_rebuilt_without_repeating_findings(deployment):
    network = start_on_first_half(deployment)
    earlier = published_ids(deployment)
    deployment.redis.client.flushall()
    deployment.redis.client.script_flush()
    deployment.publish(records()[HALF:])
    ids, entities = undisturbed(deployment)
    wait_for(lambda: stored_entities(deployment) == entities, "the rebuild")
    published = published_ids(deployment)
    assert set(published) == ids
    assert {published.count(one) for one in earlier} == {1}
    assert network.metric("tocsin_rebuilds_total") > 0


def test_redis_restarted_from_an_older_snapshot_is_caught_up(deployment):
    network = start_on_first_half(deployment)
    deployment.redis.client.save()
    deployment.publish(records()[HALF:])
    deployment.wait_detected()
    deployment.redis.kill()
    wait_for(lambda: network.get("/readyz")[0] == 503, "readiness to fail")
    assert network.get("/healthz")[0] == 200
    deployment.redis.start()
    ids, entities = undisturbed(deployment)
    wait_for(lambda: stored_entities(deployment) == entities, "the rebuild")
    assert sorted(published_ids(deployment)) == sorted(ids)


def test_full_redis_holds_work_back_until_it_has_room(deployment):
    network = start_on_first_half(deployment)
    before = stored_entities(deployment)
    deployment.redis.client.config_set("maxmemory", 1)
    deployment.publish(records()[HALF:])
    wait_for(lambda: "maxmemory" in network.get("/readyz")[1], "readiness to name the cause")
    assert stored_entities(deployment) == before
    deployment.redis.client.config_set("maxmemory", 0)
    assert_nothing_lost_or_doubled(deployment)


def test_state_beyond_retention_is_reported_as_a_gap(deployment):
    assert start_on_first_half(deployment).stop() == 0
    deployment.redis.client.flushall()
    ends = deployment.ends(*keyed())
    admin = AdminClient({"bootstrap.servers": deployment.broker.address})
    for future in admin.delete_records([TopicPartition(*at, end) for at, end in ends.items()]).values():
        future.result(30)
    network = deployment.start("network").wait_ready()
    assert network.metric("tocsin_gap_records_total") == sum(ends.values())
    assert logged(network, "gap")
    deployment.publish(records()[HALF:])
    wait_for(lambda: network.metric("tocsin_findings_total", rule="flood"), "detection to go on")
