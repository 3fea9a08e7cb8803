import json
import signal

import pytest

from tests.bundles import trained
from tests.recovery.story import victim
from tests.servers.processes import wait_for
from tests.traffic import RECENTLY, flow
from tocsin.engine.bundles import Bundle
from tocsin.engine.library import SHIPPED


@pytest.fixture
def candidate(deployment, tmp_path):
    (tmp_path / "library").mkdir()
    deployment.configure(models={"directory": str(tmp_path / "library")})
    return trained(tmp_path / "new")


def published(deployment, rule):
    return [one for message in deployment.read("findings") if (one := json.loads(message.value()))["rule"] == rule]


def sweep(source, hosts):
    return [flow(time=RECENTLY + host, src=source, dst=f"10.0.3.{host}", port=445, state="S0") for host in hosts]


def test_running_worker_shadows_swaps_refuses_and_rolls_back(deployment, candidate):
    shipped = Bundle(SHIPPED / "flow")
    deployment.start("router")
    network = deployment.start("network")

    def use(*command, role, bundle):
        assert deployment.run("models", *command).returncode == 0
        wait_for(
            lambda: network.metric("tocsin_model_info", role=role, version=bundle.version),
            f"the {role} bundle",
        )

    use("shadow", candidate.folder, role="shadow", bundle=candidate)
    deployment.publish(sweep("10.0.0.1", range(15)) + [flow(time=RECENTLY, src="10.0.0.9")] * 5)
    wait_for(lambda: network.metric("tocsin_shadow_events_total") == 20, "the comparison")
    assert network.metric("tocsin_scores_total", role="shadow") == network.metric("tocsin_scores_total", role="active")
    quiet = sum(network.metric("tocsin_shadow_events_total", reached=name) for name in ("neither", "shadow"))
    assert 5 <= quiet < 20

    use("promote", candidate.label, "--force", role="active", bundle=candidate)
    deployment.publish(sweep("10.0.0.1", range(15, 20)) + sweep("10.0.0.7", range(99)))
    deployment.wait_detected()
    # The first 15 probes came before the swap, so this shows that the state was kept.
    assert {one["entities"]["ip"] for one in published(deployment, "port_scan")} == {"10.0.0.1", "10.0.0.7"}
    assert {one["model"] for one in published(deployment, "flow_model") if one["entities"]["ip"] == "10.0.0.7"} == {
        candidate.label
    }

    releases = deployment.settings.models.directory / "flow/releases.json"
    sound = releases.read_text()
    releases.write_text(sound.replace(candidate.version, "0" * 12))
    wait_for(lambda: network.metric("tocsin_model_refused", role="active"), "the refusal")
    assert network.metric("tocsin_model_info", role="active", version=candidate.version) == 1
    releases.write_text(sound)
    use("rollback", role="active", bundle=shipped)
    assert network.metric("tocsin_model_refused") == network.metric("tocsin_restarts_total") == 0


def test_batch_replayed_after_a_crash_meets_the_same_model(deployment, candidate):
    deployment.publish(sweep("10.0.0.1", range(99)))
    deployment.start("router")
    deployment.wait_consumed("router", "raw")
    dying = deployment.start("network", victim(deployment, "after the first findings"))
    assert dying.process.wait(90) == -signal.SIGKILL
    assert deployment.run("models", "promote", candidate.folder, "--force").returncode == 0
    deployment.start("network")
    deployment.wait_detected()
    first, again = published(deployment, "flow_model")
    assert (first, first["model"]) == (again, Bundle(SHIPPED / "flow").label)
    deployment.publish(sweep("10.0.0.7", range(99)))
    wait_for(
        lambda: candidate.label in [one["model"] for one in published(deployment, "flow_model")],
        "the new model",
    )
