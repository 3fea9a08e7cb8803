"""What an operator sees when something around Tocsin is wrong."""

import signal
import socket

from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.servers.deployment import Deployment
from tests.servers.kafka import KafkaBroker
from tests.servers.processes import wait_for
from tests.traffic import flow, office


def admin_call(deployment, method, argument):
    admin = AdminClient({"bootstrap.servers": deployment.broker.address})
    for future in getattr(admin, method)(argument).values():
        future.result(30)


def refusal(service):
    assert service.process.wait(60) == 2
    return service.logs()[-1]["cause"]


def test_topic_creation_is_safe_to_repeat(kafka, redis, tmp_path):
    deployment = Deployment(kafka, redis, tmp_path)
    first = deployment.run("topics")
    created = deployment.create_topics()
    deployment.configure(kafka={"partitions": 5})
    assert deployment.run("topics").stdout == first.stdout
    assert deployment.create_topics() == created
    assert f"{deployment.topic('dead-letters')}  3 partitions" in first.stdout


def test_missing_topic_fails_readiness_until_it_exists(deployment):
    deployment.configure(kafka={"raw_topics": [deployment.topic("zeek")]}, service={"silence_seconds": 1})
    router = deployment.start("router")
    wait_for(lambda: "zeek does not exist" in router.get("/readyz")[1], "the cause")
    assert (router.get("/readyz")[0], router.get("/healthz")[0]) == (503, 200)
    admin_call(deployment, "create_topics", [NewTopic(deployment.topic("zeek"), 2)])
    router.wait_ready()
    deployment.publish([flow(), flow()], topic="zeek")
    wait_for(lambda: router.metric("tocsin_records_total", topic=deployment.topic("zeek")) == 2, "its records")
    wait_for(lambda: router.metric("tocsin_source_silent") == 2, "both topics to be reported as silent")


def test_recreated_raw_topic_is_not_mistaken_for_a_repeat(deployment):
    deployment.publish([flow(second) for second in range(50)])
    service = deployment.start("all")
    wait_for(lambda: service.metric("tocsin_events_total", view="network-source") == 50, "the first events")
    admin_call(deployment, "delete_topics", [deployment.topic("raw")])
    wait_for(lambda: service.metric("tocsin_restarts_total", service="router"), "the router to notice")
    deployment.create_topics()
    deployment.publish([flow(second) for second in range(20)])
    wait_for(lambda: service.metric("tocsin_events_total", view="network-source") == 70, "the new events")


def test_changed_partition_count_is_refused(deployment):
    deployment.start("router").wait_ready().stop()
    admin_call(deployment, "create_partitions", [NewPartitions(deployment.topic("keyed.network-source"), 4)])
    for service in [deployment.start("router"), deployment.start("network")]:
        assert "has 4 partitions, but its state was built on 3" in refusal(service)


def test_redis_that_evicts_is_refused(deployment):
    deployment.redis.client.config_set("maxmemory-policy", "allkeys-lru")
    assert "set it to noeviction" in refusal(deployment.start("network"))


def test_busy_port_is_named(deployment):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        deployment.configure(service={"port": taken.getsockname()[1]})
        result = deployment.run("run", "notifier")
    assert result.returncode == 2
    assert "cannot listen on 127.0.0.1" in result.stderr


def test_stalled_loop_fails_liveness(deployment):
    deployment.configure(service={"stall_seconds": 2}, redis={"timeout_seconds": 60})
    service = deployment.start("all").wait_ready()
    deployment.redis.process.send_signal(signal.SIGSTOP)
    deployment.publish([flow()])
    wait_for(lambda: '"network":"stalled"' in service.get("/healthz")[1].replace(" ", ""), "liveness to fail")
    assert service.get("/healthz")[0] == 503
    deployment.redis.process.send_signal(signal.SIGCONT)
    wait_for(lambda: service.get("/healthz")[0] == 200, "liveness to return")


def test_dead_broker_fails_readiness_and_work_resumes_unaided(start_server, redis, tmp_path):
    broker = start_server(KafkaBroker)
    deployment = Deployment(broker, redis, tmp_path, kafka={"session_timeout_seconds": 3, "timeout_seconds": 3})
    try:
        service = deployment.start("all").wait_ready()
        broker.kill()
        wait_for(lambda: service.metric("tocsin_ready") == 1, "every service but the gateway to report the failure")
        assert service.metric("tocsin_ready", service="gateway") == 1
        wait_for(lambda: not service.metric("tocsin_gateway_reachable", server="kafka"), "the gateway to notice")
        assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
        broker.start()
        service.wait_ready()
        deployment.publish(office())
        wait_for(lambda: service.metric("tocsin_incidents_total", severity="high") == 1, "the flood")
    finally:
        deployment.close()
        broker.kill()
