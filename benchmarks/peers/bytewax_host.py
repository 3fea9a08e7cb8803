"""What the two Bytewax programs share: Kafka in and out, and recovery as its guide describes."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import bytewax.operators as op
import msgspec
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from benchmarks.peers import job


def messages(flow: Dataflow) -> Any:
    options = {"fetch.queue.backoff.ms": "5", "enable.metrics.push": "false"}
    return op.input("in", flow, KafkaSource([job.BROKER], [job.TOPIC], add_config=options, batch_size=2000))


def run(flow: Dataflow, *findings: Any) -> None:
    records = op.map(
        "encode", op.merge("all", *findings), lambda one: KafkaSinkMessage(None, msgspec.json.encode(one[1]))
    )
    op.output("out", records, KafkaSink([job.BROKER], job.FINDINGS_TOPIC))
    init_db_dir(Path(), 1)
    cli_main(flow, epoch_interval=timedelta(seconds=10), recovery_config=RecoveryConfig(Path(), timedelta(0)))
