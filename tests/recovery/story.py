"""A log to disturb the services with, and what an undisturbed run makes of it."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from tests.traffic import batch_of, office
from tocsin.detectors.network import VIEWS
from tocsin.engine.blocks import source_id
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.events import Source

COLUMNS = [
    "conn_state",
    "id.resp_h",
    "id.resp_p",
    "id.orig_h",
    "ts",
    "proto",
    "orig_pkts",
    "resp_pkts",
    "duration",
    "orig_bytes",
]
BROKEN = b"{broken"


@cache
def records():
    """Rows that only their header explains, with a broken record after every thousand."""
    lines = ["\t".join(["#fields", *COLUMNS]).encode()]
    for number, record in enumerate(map(json.loads, office())):
        lines.append("\t".join(str(record.get(column, "-")) for column in COLUMNS).encode())
        lines += [BROKEN] * (number % 1000 == 999)
    return lines


def victim(deployment, step, signal="SIGKILL"):
    return [deployment.python, Path(__file__).with_name("victim.py"), step, signal]


def undisturbed(deployment, lines=None, views=VIEWS):
    """The findings' ids, and each view's entities, from one batch in this process."""
    batch = batch_of(lines or records())
    batch.events["source"] = source = source_id(deployment.create_topics()[deployment.topic("raw")].id, 0)
    batch, ids, entities = replace(batch, sources={source: Source("raw", 0)}), set(), {}
    for view in views:
        own = batch[view.chosen(batch)]
        detector = view.detector(deployment.settings, 1 << 20)
        ids |= {
            one.id
            for one in detect(detector, Library(deployment.settings.models).for_view(view), own).decision.findings
        }
        changes = detector.changes()
        entities[view.name] = dict(zip(changes.keys, changes.states, strict=True))
    return ids, entities


def stored_entities(deployment, views=VIEWS):
    client = deployment.redis.client
    return {
        view.name: {
            key: state
            for name in client.keys(f"{deployment.prefix}:{{{view.name}:*}}:entities")
            for key, state in client.hgetall(name).items()
        }
        for view in views
    }


def published_ids(deployment):
    return [json.loads(message.value())["id"] for message in deployment.read("findings")]


def assert_nothing_lost_or_doubled(deployment):
    """Every entity's state counts its events, so equal bytes show that each changed it exactly once."""
    deployment.wait_detected()
    ids, entities = undisturbed(deployment)
    assert set(published_ids(deployment)) == ids
    assert stored_entities(deployment) == entities
    dead = {int(dict(letter.headers())["offset"]) for letter in deployment.read("dead-letters")}
    assert dead == {offset for offset, record in enumerate(records()) if record == BROKEN}
