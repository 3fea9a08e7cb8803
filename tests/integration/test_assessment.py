"""The policy of `AssessLogin`, on state that detectors have committed to a real Redis."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from tests.servers.redis import RedisServer
from tests.traffic import T0, batch_of, login
from tests.typists import typist
from tocsin.adapters.redis import StateStore
from tocsin.adapters.snapshots import RedisSnapshots
from tocsin.config import ModelSettings, Settings
from tocsin.detectors.logins import SITE, VIEWS
from tocsin.engine.assessor import CONSULTED, Assessor
from tocsin.engine.checkpoints import Checkpoint, Mark
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.engine.policy import Action
from tocsin.events import Login, Source

DAY, PARTITIONS = 86400, 7
OWNER = {"ip": "198.51.100.7", "device": "laptop", "user_agent": "Firefox", "country": "NO", "asn": 64500}
NEW_PHONE = OWNER | {"device": "phone"}
STRANGER = {"ip": "203.0.113.9", "device": "theirs", "user_agent": "curl", "country": "BR", "asn": 64999}
HISTORY = [login(-day * DAY, **OWNER) for day in range(30, 0, -1)]

bundle = cache(Library(ModelSettings()).for_view)


def failures(count, who, at=-120, **more):
    return [login(at + second, "failure", **who | more) for second in range(count)]


class Site:
    def __init__(self, server, records, **settings):
        self.settings = Settings(redis={"url": server.url}, kafka={"prefix": secrets.token_hex(4)}, **settings)
        self.snapshots = RedisSnapshots(self.settings)
        self.assessor = Assessor(self.settings, self.snapshots, bundle)
        if records is not None:
            self.commit(records)

    def commit(self, records):
        """In place of what was committed before."""
        store, batch = StateStore(self.settings), batch_of(records)
        store.require_sound({view.name: PARTITIONS for view in VIEWS})
        checkpoint = Checkpoint(1, "topic", {0: Mark(Source("raw", 0), T0, T0 - 2)}).dump()
        for view in CONSULTED:
            own = batch[view.chosen(batch)]
            for partition in range(PARTITIONS):
                detector, lease = view.detector(self.settings, 1024), store.claim(view.name, partition)
                if len(share := own[view.key_hashes(own.events) % PARTITIONS == partition]):
                    detect(detector, bundle(view), share)
                store.commit(lease, store.load(lease).offset, 1, checkpoint, detector.changes())

    def assess(self, who, at=0, user="kim"):
        return self.assessor.assess(Login(T0 + at, "success", user, **who), 30)

    def answer(self, *arguments, **options):
        """The decision, and the rules that call for it."""
        action, _, grounds, *_ = self.assess(*arguments, **options)
        return action.name.lower(), {one.rule for one in grounds if one.action == action > Action.ALLOW}


ALLOWED = "allow", set()
COUNTED = "deny", {"attempt_counter"}


@pytest.fixture(scope="module")
def server(start_server):
    return start_server(RedisServer)


@pytest.fixture
def site(server):
    sites = []
    yield lambda records, **settings: sites.append(Site(server, records, **settings)) or sites[-1]
    for one in sites:
        one.snapshots.close()


def test_every_view_of_an_account_or_address_is_consulted():
    assert set(VIEWS) - set(CONSULTED) == {SITE}


def test_owner_is_allowed_and_a_stranger_challenged_each_time(site, server):
    site = site([*HISTORY, login(-60, **STRANGER | {"ip": "192.0.2.1"})])
    stored = {key: server.client.hgetall(key) for key in server.client.keys("*{*")}
    owner, stranger = site.assess(OWNER, user="CORP\\Kim"), site.assess(STRANGER)
    assert (owner.action, owner.state_age, owner.is_degraded) == (Action.ALLOW, 2, False)
    assert owner.risk < 0.4 <= stranger.risk < 0.8
    assert site.answer(STRANGER) == ("challenge", {"unfamiliar_login"})
    assert {key: server.client.hgetall(key) for key in stored} == stored
    assert not server.client.keys("*kim*")


@pytest.mark.parametrize("preset", [None, "banking"])
def test_guessing_denies_the_stranger_but_not_the_owner(site, preset):
    site = site([*HISTORY, *failures(20, STRANGER)], preset=preset)
    assert site.answer(STRANGER) == ("deny", {"success_after_failures"})
    assert [site.assess(STRANGER).action for _ in range(30)] == [Action.DENY] * 30
    assert site.answer(OWNER) == ALLOWED


@pytest.mark.parametrize("history", [HISTORY, HISTORY[-2:], []], ids=["long", "short", "none"])
@pytest.mark.parametrize("who", [OWNER, NEW_PHONE], ids=["by the owner", "by the stranger"])
def test_stranger_is_not_allowed_after_three_failures(site, history, who):
    site = site([*history, *failures(3, who)], preset="banking")
    assert site.answer(NEW_PHONE)[0] == "challenge"


def test_address_with_three_failures_is_challenged_at_a_fourth_account(site):
    site = site([login(-9, "failure", user, **STRANGER) for user in "abc"], preset="banking")
    assert site.answer(STRANGER) == ("challenge", {"failed_logins"})
    assert site.answer(STRANGER, at=200, user="a") != ALLOWED
    assert site.answer(OWNER) == ALLOWED


def test_typos_and_what_is_long_past_are_forgiven(site):
    assert site([*HISTORY, *failures(4, OWNER)], preset="banking").answer(OWNER) == ALLOWED
    assert site(failures(2, OWNER), preset="banking").answer(OWNER) == ALLOWED
    assert site(failures(20, OWNER, at=-2 * DAY), preset="banking").answer(OWNER) == ALLOWED


def test_long_absence_is_challenged_only_under_the_banking_preset(site):
    history = [login(-day * DAY, session=f"never closed {day}", **OWNER) for day in range(90, 60, -1)]
    assert site(history).answer(OWNER) == ALLOWED
    assert site(history, preset="banking").answer(OWNER) == ("challenge", {"login_cadence"})


def test_user_with_no_history_is_allowed_and_cannot_be_locked_out_for_long(site):
    assert site(HISTORY).answer(STRANGER, user="new") == ALLOWED
    assert site(failures(20, STRANGER)).answer(OWNER)[0] == "challenge"


def test_wrong_rhythm_is_challenged_on_the_owners_device(site):
    owner = typist(0)
    site = site([login(-day * DAY, **OWNER, **owner()) for day in range(30, 0, -1)])
    assert site.answer(OWNER | owner()) == ALLOWED
    assert site.answer(OWNER | typist(1)()) == ("challenge", {"typing_rhythm"})


def test_spraying_address_is_denied_but_for_a_known_device(site):
    site = site([*HISTORY, *(login(-99 + n, "failure", f"user{n}", ip=OWNER["ip"]) for n in range(28))])
    assert site.answer({"ip": OWNER["ip"]}, user="new") == ("deny", {"success_after_failures"})
    assert site.answer(OWNER) == ALLOWED


def test_parallel_guesses_are_stopped_before_any_is_committed(site):
    site = site(HISTORY)
    with ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(lambda n: site.answer({"ip": f"203.0.{n}.1"}), range(60)))
    assert answers.count(COUNTED) == 55
    assert site.answer(OWNER) == ALLOWED
    assert site.answer(STRANGER, at=61)[0] == "challenge"


def test_parallel_spray_is_stopped_across_an_ipv6_network(site):
    site = site(HISTORY)
    answers = [site.answer({"ip": f"2001:db8::{n}"}, user=f"user{n // 2}") for n in range(50)]
    assert answers == [ALLOWED] * 40 + [COUNTED] * 10
    assert site.answer({"ip": "2001:db8:0:1::1"}, user="next door") == ALLOWED


@pytest.mark.parametrize("owner", [OWNER, {"ip": OWNER["ip"]}], ids=["device", "address"])
def test_known_device_has_a_counter_of_its_own(site, owner):
    site = site([login(-day * DAY, **owner) for day in range(30, 0, -1)])
    for _ in range(20):
        site.assess(STRANGER)
    assert [site.answer(owner) for _ in range(11)] == [ALLOWED] * 10 + [COUNTED]


def test_committed_successes_do_not_count_against_a_busy_user_or_address(site):
    site, records = site(HISTORY), list(HISTORY)
    for second in range(3):
        for step in range(8):
            at = second + step / 10
            assert site.answer(OWNER, at) == site.answer(OWNER, at, user=f"colleague{at}") == ALLOWED
            records += [login(at, **OWNER), login(at, user=f"colleague{at}", **OWNER)]
        site.commit(records)
    assert site.answer(NEW_PHONE, at=2.9)[0] != "deny"


@pytest.mark.parametrize("fallback", ["allow", "challenge", "deny"])
def test_missing_or_old_state_is_degraded(site, fallback):
    empty, old = (site(records, gateway={"fallback": fallback}) for records in (None, HISTORY))
    for assessment, age in [(empty.assess(OWNER), None), (old.assess(OWNER, at=598), 600)]:
        assert (assessment.action.name.lower(), assessment.state_age, assessment.is_degraded) == (fallback, age, True)


def test_full_redis_and_state_of_a_later_release_are_degraded(site, server):
    site = site(HISTORY)
    server.client.config_set("maxmemory", 1)
    assert site.answer(OWNER) == ("challenge", {"degraded"})
    server.client.config_set("maxmemory", 0)
    assert site.answer(OWNER) == ALLOWED
    for key in server.client.keys(f"{site.settings.kafka.prefix}:*:entities"):
        server.client.hset(
            key, mapping={name: b"\x63" + state[1:] for name, state in server.client.hgetall(key).items()}
        )
    assert "version 99" in site.assess(OWNER).grounds[0].summary


def test_valkey_serves_too(start_server):
    site = Site(start_server(RedisServer, "valkey-server"), HISTORY)
    assert [site.answer(OWNER) for _ in range(11)] == [ALLOWED] * 10 + [COUNTED]
    site.snapshots.close()
