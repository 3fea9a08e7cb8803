"""Logins and flows in one topic, while both the router and the detector are killed."""

import signal

from tests.recovery.story import published_ids, stored_entities, undisturbed, victim
from tests.traffic import office, staff
from tests.typists import typed_logins
from tocsin.detectors.logins import VIEWS


def test_every_login_counts_once(deployment):
    logins = [*staff(), *typed_logins()]
    deployment.configure(state={"idle_seconds": 10**9}, logins={"idle_seconds": 10**9})
    deployment.publish([*logins, *office()[:3000]])
    for name, step in (("router", "halfway through a wave"), ("logins", "after the findings")):
        assert deployment.start(name, victim(deployment, step)).process.wait(90) == -signal.SIGKILL
        survivor = deployment.start(name)
    deployment.wait_detected("logins")
    ids, entities = undisturbed(deployment, logins, VIEWS)
    assert set(published_ids(deployment)) == ids
    assert stored_entities(deployment, VIEWS) == entities
    assert survivor.metric("tocsin_repeated_events_total") > 0
    assert sum(deployment.ends("keyed.network-source").values()) > 0
