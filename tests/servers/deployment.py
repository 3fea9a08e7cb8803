"""Tocsin's services as real processes, under a topic prefix of their own."""

import json
import os
import secrets
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import yaml
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.servers.processes import Process, free_port, wait_for
from tocsin.adapters.topics import Topics
from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS

TOCSIN = (sys.executable, "-m", "tocsin")


def keyed(stream="network"):
    return [f"keyed.{view.name}" for view in VIEWS if view.stream == stream]


class Service(Process):
    def __init__(self, command, log_path, env):
        self.port, self.grpc_port = free_port(), free_port()
        ports = {"TOCSIN_SERVICE__PORT": str(self.port), "TOCSIN_GATEWAY__PORT": str(self.grpc_port)}
        super().__init__(command, log_path, env=env | ports)

    def get(self, path):
        """Status and body, or None while nothing listens."""
        self.require_alive()
        try:
            with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as reply:
                return reply.status, reply.read().decode()
        except HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError:
            return None, ""

    def wait_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200, f"readiness, see {self.log_path}")
        return self

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def logs(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


class Deployment:
    python = sys.executable

    def __init__(self, broker, redis, folder, /, **sections):
        self.broker, self.redis, self.folder = broker, redis, folder
        self.prefix = f"t{secrets.token_hex(4)}"
        self.services = []
        self._sections = {
            "kafka": {"bootstrap_servers": [broker.address], "prefix": self.prefix, "partitions": 3},
            "redis": {"url": redis.url},
            "incidents": {"database_url": f"sqlite:///{folder}/tocsin.db"},
        }
        self._env = os.environ | {"TOCSIN_CONFIG": str(folder / "tocsin.yaml")}
        self.configure(**sections)
        self._consumers = {}

    def configure(self, **sections):
        for name, values in sections.items():
            self._sections[name] = self._sections.get(name, {}) | values
        (self.folder / "tocsin.yaml").write_text(yaml.safe_dump(self._sections))
        self.settings = Settings.load(self.folder / "tocsin.yaml")

    def close(self):
        for service in self.services:
            service.kill()
        for consumer in self._consumers.values():
            consumer.close()

    def topic(self, name):
        return name if name in self.settings.kafka.raw_topics else f"{self.prefix}.{name}"

    def create_topics(self):
        with Topics(self.settings.kafka) as topics:
            return topics.ensure(list(topics.plan))

    def start(self, name, launcher=TOCSIN, options=()):
        log_path = self.folder / f"{name}-{len(self.services)}.log"
        self.services.append(Service([*launcher, "run", name, *options], log_path, self._env))
        return self.services[-1]

    def run(self, *arguments):
        return subprocess.run([*TOCSIN, *map(str, arguments)], env=self._env, capture_output=True, text=True)

    def json_lines(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def publish(self, records, partition=lambda position: 0, topic="raw"):
        """As another party's producer would: no keys, and nothing of Tocsin's."""
        failures = []
        producer = Producer(
            {
                "bootstrap.servers": self.broker.address,
                "enable.idempotence": True,
                "queue.buffering.max.messages": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
                "log_level": 0,
            }
        )
        for position, record in enumerate(records):
            producer.produce(self.topic(topic), record, partition=partition(position))
        assert producer.flush(120) == 0
        assert not failures

    def consumer(self, group):
        """It never joins the group, but can read and write the group's offsets."""
        if group not in self._consumers:
            options = {
                "bootstrap.servers": self.broker.address,
                "group.id": self.topic(group),
                "log_level": 0,
            }
            self._consumers[group] = Consumer(options | {"enable.auto.commit": False})
        return self._consumers[group]

    def ends(self, *names):
        return wait_for(lambda: self._ends(names), "partitions that are new to have a leader")

    def _ends(self, names):
        consumer, ends = self.consumer("observer"), {}
        for topic in map(self.topic, names):
            for number in consumer.list_topics(topic, timeout=30).topics[topic].partitions:
                try:
                    ends[topic, number] = consumer.get_watermark_offsets(TopicPartition(topic, number), 30)[1]
                except KafkaException:
                    return None
        return ends

    def read(self, name):
        consumer, ends = self.consumer("observer"), self.ends(name)
        consumer.assign([TopicPartition(*partition, 0) for partition in ends])
        messages = []
        wait_for(lambda: messages.extend(consumer.consume(1000, 0.1)) or len(messages) >= sum(ends.values()), name)
        consumer.unassign()
        return messages

    def wait_consumed(self, group, *names, seconds=90):
        ends = self.ends(*names)

        def is_done():
            committed = self.consumer(group).committed([TopicPartition(*partition) for partition in ends], 30)
            return all(max(one.offset, 0) >= ends[one.topic, one.partition] for one in committed)

        try:
            wait_for(is_done, f"the {group} to catch up", seconds)
        except TimeoutError as error:
            for service in self.services:
                error.add_note(f"{service.log_path}:\n{service.log_path.read_text()[-2000:]}")
            raise

    def wait_detected(self, stream="network"):
        self.wait_consumed("router", "raw")
        self.wait_consumed(stream, *keyed(stream))

    def wait_stored(self, stream="network"):
        self.wait_detected(stream)
        self.wait_consumed("notifier", "findings")
