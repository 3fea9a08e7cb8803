import subprocess

from confluent_kafka import Producer

from tests.servers.processes import Server, free_port
from tests.servers.tools import kafka_jars, program

SETTINGS = """
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
controller.listener.names=CONTROLLER
controller.quorum.bootstrap.servers=127.0.0.1:{controller}
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
"""


class KafkaBroker(Server):
    """One Apache Kafka node in KRaft mode."""

    def __init__(self, folder, heap="512m"):
        java = [program("java"), f"-Xmx{heap}", "-XX:+UseSerialGC", "-cp", f"{kafka_jars()}/*"]
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        settings = folder / "server.properties"
        settings.write_text(SETTINGS.format(port=self.port, controller=free_port(), folder=folder))
        formatting = ["format", "--standalone", "--cluster-id=dG9jc2luLXRlc3QtMDAwMQ", "-c", settings]
        subprocess.run([*java, "kafka.tools.StorageTool", *formatting], check=True, capture_output=True)
        super().__init__([*java, "kafka.Kafka", settings], folder / "kafka.log")

    def start(self):
        super().start()
        Producer({"bootstrap.servers": self.address, "log_level": 0}).list_topics(timeout=60)
