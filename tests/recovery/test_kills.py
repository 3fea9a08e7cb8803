"""SIGKILL at each step of each commit protocol."""

import signal
import sqlite3
from contextlib import closing

import pytest

from tests.recovery.story import assert_nothing_lost_or_doubled, records, undisturbed, victim
from tests.servers.processes import free_port, wait_for


def kill_and_restart(deployment, name, step):
    assert deployment.start(name, victim(deployment, step)).process.wait(90) == -signal.SIGKILL
    return deployment.start(name)


@pytest.mark.parametrize(
    "step",
    [
        "after storing a header",
        "before dead letters",
        "after dead letters",
        "halfway through a wave",
        "after the blocks",
        "after the offset",
    ],
)
def test_router_killed(deployment, step):
    deployment.publish(records())
    network = deployment.start("network")
    kill_and_restart(deployment, "router", step)
    assert_nothing_lost_or_doubled(deployment)
    if step in ("halfway through a wave", "after the blocks"):
        assert network.metric("tocsin_repeated_events_total") > 0


@pytest.mark.parametrize(
    "step",
    [
        "after the claim",
        "before the findings",
        "after the findings",
        "before the script",
        "after the script",
        "before the offset",
        "after the offset",
    ],
)
def test_detector_killed(deployment, step):
    deployment.publish(records())
    deployment.start("router", victim(deployment, "after the claim"))  # A router claims nothing, so it lives.
    kill_and_restart(deployment, "network", step)
    assert_nothing_lost_or_doubled(deployment)


@pytest.mark.parametrize("step", ["within the transaction", "after the transaction"])
def test_notifier_killed(deployment, step):
    deployment.configure(webhook={"url": f"http://127.0.0.1:{free_port()}/nobody-listens"})
    deployment.publish(records())
    deployment.start("router")
    deployment.start("network")
    deployment.wait_detected()
    notifier = kill_and_restart(deployment, "notifier", step)
    wait_for(lambda: notifier.metric("tocsin_outbox_pending") == 1, "the one page to be queued")
    deployment.wait_stored()
    ids, _ = undisturbed(deployment)
    assert {finding["id"] for finding in deployment.json_lines("incidents", "-o", "findings")} == ids
    assert sum(one["findings"] for one in deployment.json_lines("incidents", "-o", "incidents")) == len(ids)
    with closing(sqlite3.connect(deployment.folder / "tocsin.db")) as database:
        assert database.execute("SELECT count(*) FROM outbox").fetchone() == (1,)
