from random import Random

import numpy as np
import pytest

from tests.traffic import batch_of, login, parsed
from tests.visitors import DAY, STRANGE, WORDS, acted, by_time, click, history, pages, scanned, shop, visit
from tocsin.config import Settings
from tocsin.detectors.clicks import USER
from tocsin.training.clicks import simulation

LATER = 20 * DAY


def raised(records, **clicks):
    return [(one.rule, one.severity) for one in scanned(records, **clicks).findings]


def severest(records):
    return max((one.severity for one in scanned(records).findings), key=lambda one: one.rank, default=None)


def features(records, **options):
    return USER.detector(Settings(), 16).observe(batch_of(records), **options).features


def test_owner_raises_nothing_even_when_changing_the_password():
    assert raised([*history(), *visit(LATER, pages(0)), click(LATER + 400, "/account/password")]) == []


def test_odd_visit_alone_does_not_page_but_a_sensitive_action_in_it_does():
    odd = [*history(), *visit(LATER, STRANGE, 60)]
    assert severest(odd) == "medium"
    assert severest([*odd, click(LATER + 1300, "Payout Method Updated")]) == "high"
    assert severest([*odd, click(LATER + 1300, "/account/password", status=403)]) == "medium"


def test_short_visit_is_judged_only_if_sensitive_and_never_pages():
    short = [*history(), *(click(LATER + 30_000 + at, action) for at, action in enumerate(STRANGE[:6]))]
    assert severest(short) is None
    assert severest([*short, click(LATER + 30_009, "/change-email")]) == "medium"


def test_takeover_cites_its_clicks_and_gives_the_visits_phases():
    odd = [*visit(LATER, STRANGE, 30), *(click(LATER + 700 + at, "/account/password?token=s3cret") for at in range(3))]
    finding = scanned([*history(), *odd]).findings[-1]
    assert [one.event.action for one in finding.evidence] == [STRANGE[0], "/account/password"]
    assert [one.origin["line"] for one in finding.evidence] == [280, 310]
    assert finding.timeline[0].name == "new actions"
    assert finding.timeline[0].start == finding.evidence[0].event.time
    assert sum(phase.events for phase in finding.timeline) == 31
    assert len(finding.reasons) > 1
    assert "s3cret" not in repr(finding)


def test_new_user_is_scored_at_once_only_with_a_population():
    records = history(7)
    assert np.isnan(scanned(records).scores["takeover"]).tolist() == [True] * 5 * 14 + [False] * 2 * 14
    assert not np.isnan(scanned(records).scores["automation"]).any()
    known = features(records, population=USER.census(batch_of(shop()).events))
    assert np.isnan(known["new_share"]).sum() == 14
    assert known["total_lift"][-1] > known["total_lift"][27] > 0


def test_sessions_that_interleave_are_judged_apart():
    both = by_time([*visit(LATER, pages(0), 30, session="own"), *visit(LATER + 1, STRANGE, 30, session="other")])
    assert {one.evidence[-1].event.session for one in scanned([*history(), *both]).findings} == {"other"}


def test_new_session_for_each_click_does_not_hide_a_visit():
    rotating = [click(LATER + 9 * at, STRANGE[at % 9], session=at) for at in range(60)]
    assert severest([*history(), *rotating]) == "medium"


def test_late_click_does_not_split_a_visit():
    records = visit(LATER, pages(0))
    assert features([*history(), *records[:7], click(DAY), *records[7:]])["clicks"][-1] == 14


def test_burst_of_odd_visits_does_not_become_usual_but_a_lasting_change_does():
    burst = [one for turn in range(10) for one in visit(LATER + 2500 * turn, STRANGE, 30)]
    assert features([*history(), *burst])["new_share"][-1] == 1
    change = [one for day in range(20, 40) for one in visit(day * DAY, STRANGE)]
    flagged = scanned([*history(), *change]).flagged[-len(change) :].reshape(20, -1).any(axis=1)
    assert flagged[:3].all()
    assert not flagged[10:].any()


def test_actions_come_and_go_without_disturbing_the_rest():
    days = [[*pages(0), f"/week/{WORDS[day // 10]}"] for day in range(450)]
    records = [click(day * DAY + at, action) for day, actions in enumerate(days) for at, action in enumerate(actions)]
    assert features(records)["new_share"][7::8][14:].max() <= 1 / 8
    assert features([*records, click(450 * DAY, days[0][-1])])["new_share"][-1] == 1


def test_vocabulary_drops_what_few_users_do_and_fades_what_is_old():
    def share(*extra):
        records = [click(day * DAY, "/home", f"u{user}") for user in range(9) for day in (0, 300)]
        population = USER.census(batch_of([*records, *extra]).events)
        return sorted(population.counts[: len(population.keys) // 2].tolist())

    assert share(click(1, "/mine", "u1")) == [1_000_000]
    old, new = (share(*(click(day * DAY + 1, "/x", f"u{user}") for user in range(9)))[0] for day in (0, 300))
    assert (old, new) == (pytest.approx(1e6 / 33, abs=1), pytest.approx(32e6 / 33, abs=1))


def test_state_stays_under_16_kib_however_many_urls_arrive():
    rng, detector = Random(0), USER.detector(Settings(), 16)
    paths = ("/" + "/".join(rng.choices(WORDS, k=4)) for _ in range(30_000))
    records = [click(at + at // 600 * DAY, path, session=at % 3) for at, path in enumerate(paths)]
    detector.decide(batch := batch_of(records), detector.observe(batch), None)
    (state,) = detector.changes().states
    assert 12_000 < len(state) <= 16 * 1024


@pytest.mark.parametrize(
    ("script", "severity", "words"),
    [
        (simulation.scraper, "medium", "scraping"),
        (simulation.prober, "low", "do not exist"),
        (simulation.credential_checker, "medium", "credentials"),
        (simulation.play_farm, "medium", "plays"),
    ],
)
def test_script_is_found_once_and_named(script, severity, words):
    (finding,) = scanned(acted(script)).findings
    assert (finding.rule, finding.severity, finding.entities) == ("automation", severity, {"ip": "203.0.113.9"})
    assert words in finding.summary


@pytest.mark.parametrize("person", simulation.PEOPLE)
def test_people_are_not_scripts(person):
    assert raised([one for seed in range(4) for one in acted(person, seed, seed * DAY)]) == []


def test_rate_alone_is_not_enough():
    assert raised([click(at / 50, f"/{WORDS[at % 5]}") for at in range(3000)]) == []


def test_declared_crawler_is_informational_unless_it_checks_credentials():
    agent = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
    crawl = scanned(acted(simulation.scraper, user_agent=agent))
    assert ([one.severity for one in crawl.findings], crawl.flagged.any()) == (["info"], False)
    assert raised(acted(simulation.credential_checker, user_agent=agent)) == [("automation", "medium")]


def test_refused_names_count_against_the_address_and_its_64_and_are_not_shown():
    guesses = [click(3 * at, "/admin", f"hunter{at}", ip=f"2001:db8::{at + 1:x}", status=401) for at in range(60)]
    (finding,) = scanned(guesses).findings
    assert finding.entities == {"ip": "2001:db8::/64"}
    assert "hunter" not in repr(finding)


def test_rules_can_be_turned_off():
    assert {rule for rule, _ in raised(shop(), automation={"enabled": False})} == {"account_takeover"}
    assert {rule for rule, _ in raised(shop(), account_takeover={"enabled": False})} == {"automation"}


def test_logins_and_clicks_name_an_account_alike():
    name = "CORP\\Kim"
    finding = scanned([*history(user=name), *visit(LATER, STRANGE, 30, user=name)]).findings[0]
    assert finding.subject_key == f"user:{parsed([login(user=name)])[0]['user']}" == "user:kim"
