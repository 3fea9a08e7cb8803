import json
import random

import msgspec
import numpy as np
import pytest

from tests.traffic import alerts, batch_of, login
from tocsin.config import Settings
from tocsin.detectors.logins import USER
from tocsin.engine.pipeline import detect
from tocsin.engine.scanner import Scanner

HOUR, DAY = 3600, 86400
NOW = 30 * DAY
OSLO = {"country": "NO", "asn": 64500, "latitude": 59.91, "longitude": 10.75}
TROMSO = {"country": "NO", "asn": 64500, "latitude": 69.65, "longitude": 18.96}
SYDNEY = {"country": "AU", "asn": 64501, "latitude": -33.87, "longitude": 151.21}
LAPTOP = {"device": "laptop", "user_agent": "Firefox/140.0"}
HOME = OSLO | LAPTOP
STRANGER = SYDNEY | {"ip": "203.0.113.9", "device": "other", "user_agent": "Chrome/139.0"}


def habit(user="kim", **more):
    """A login each day, the last at NOW."""
    return [login(day * DAY, user=user, **HOME | more) for day in range(31)]


def failures(count, start=NOW + 60, gap=5, **more):
    return [login(start + gap * number, "failure", **more) for number in range(count)]


def severities(records, rule, **settings):
    return [finding.severity for finding in alerts(records, rule, **settings)]


def test_third_failure_is_reported_with_the_two_before_it():
    assert alerts(failures(2)) == []
    (finding,) = alerts(failures(4))
    assert (finding.rule, finding.severity) == ("failed_logins", "low")
    assert finding.entities == {"user": "kim", "ip": "198.51.100.7"}
    assert [one.origin["line"] for one in finding.evidence] == [0, 1, 2]


def test_success_resets_the_count_and_the_window_ends_it():
    assert alerts([*failures(2), login(NOW + 80), *failures(2, start=NOW + 90)]) == []
    assert alerts(failures(3, gap=301)) == []


def test_ten_thousand_guesses_are_a_few_findings_and_one_is_medium():
    found = severities(failures(10_000, gap=0.1), "failed_logins")
    assert sorted(found) == ["low", "low", "medium"]


def test_slow_guessing_from_many_addresses_is_not_reset_by_the_owner():
    guesses = [
        login(NOW + HOUR * number, "failure", **STRANGER | {"ip": f"203.0.113.{number}"}) for number in range(10)
    ]
    owner = [login(NOW + HOUR * number + 60, **HOME) for number in range(10)]
    records = [*habit(), *(one for pair in zip(guesses, owner, strict=True) for one in pair)]
    assert [(one.rule, one.severity) for one in alerts(records)] == [("failed_logins", "medium")]


def test_each_of_many_addresses_that_guess_at_one_account_is_named():
    records = [login(at, "failure", "root", f"203.0.113.{at % 30}") for at in range(150)]
    assert len({one.entities["ip"] for one in alerts(records, "failed_logins")}) == 30


def test_addresses_of_one_ipv6_network_count_together():
    records = [login(at, "failure", f"user{at}", f"2001:db8:0:1::{at + 1}") for at in range(10)]
    assert [one.entities for one in alerts(records, "password_spray")] == [{"ip": "2001:db8:0:1::/64"}]


@pytest.mark.parametrize("gap", [1, HOUR, 12 * HOUR])
def test_spray_is_found_at_any_pace(gap):
    records = [login(gap * number, "failure", f"user{number}") for number in range(12)]
    assert severities(records[:9], "password_spray") == []
    assert severities(records[:10], "password_spray") == ["medium"]


def test_list_of_common_names_from_the_internet_is_low_but_not_from_inside():
    def names(ip):
        return [login(number, "failure", f"name{number}", ip, unknown_user=True) for number in range(12)]

    assert severities(names("203.0.113.9"), "password_spray") == ["low"]
    assert severities(names("10.0.0.9"), "password_spray") == ["medium"]


def test_office_where_everyone_mistypes_is_no_spray():
    records = [login(DAY * day + number, user=f"user{number}") for day in range(2) for number in range(200)]
    for number in range(200):
        records += [
            login(2 * DAY + 9 * number, "failure", f"user{number}"),
            login(2 * DAY + 9 * number + 20, user=f"user{number}"),
        ]
    assert alerts(sorted(records, key=lambda record: json.loads(record)["time"])) == []


def test_quick_spray_shows_behind_a_busy_address():
    records = [login(at, "success" if at % 2 else "failure", f"user{at}") for at in range(60)]
    assert severities(records, "password_spray")[:1] == ["medium"]


@pytest.mark.parametrize("gap", [1, 900])
def test_spray_over_many_addresses_is_one_finding_that_blames_none_of_them(gap):
    records = [login(gap * number, "failure", f"user{number}", f"203.0.113.{number}") for number in range(90)]
    (finding,) = alerts(records)
    assert (finding.rule, finding.severity, finding.entities) == ("password_spray", "medium", {"user": "Many accounts"})
    assert "user1" not in msgspec.json.encode(finding).decode()


def test_people_who_all_mistype_at_home_are_no_spread_spray():
    def everyone(at, outcome):
        return [login(at + number / 10, outcome, f"user{number}", f"203.0.113.{number}") for number in range(100)]

    assert alerts([*everyone(0, "success"), *everyone(DAY, "failure"), *everyone(DAY + 20, "success")]) == []


def test_steady_background_of_failures_becomes_usual():
    pick = random.Random(0)
    records = [
        login(at, "failure", f"user{pick.getrandbits(30)}", f"240.0.{at // 90000}.{pick.randrange(250)}")
        for at in range(0, 14 * DAY, 900)
    ]
    days = [(one.time.timestamp() - json.loads(records[0])["time"]) / DAY for one in alerts(records, "password_spray")]
    assert days
    assert max(days) < 5


@pytest.mark.parametrize(("typos", "expected"), [(1, []), (4, []), (9, []), (12, ["medium"])])
def test_typos_then_the_right_password_on_the_usual_device(typos, expected):
    records = [*habit(), *failures(typos, **HOME), login(NOW + 200, **HOME)]
    assert severities(records, "success_after_failures") == expected


@pytest.mark.parametrize("history", [[], habit()], ids=["new account", "known account"])
def test_guess_that_succeeds_is_high(history):
    records = [*history, *failures(6, **STRANGER), login(NOW + 200, **STRANGER)]
    assert severities(records, "success_after_failures") == ["high"]


def test_guess_that_succeeds_from_yet_another_address_is_high_unless_it_was_a_key():
    guesses = [*habit(), *(login(NOW + at, "failure", ip=f"203.0.113.{at}") for at in range(1, 9))]
    assert severities([*guesses, login(NOW + 60, ip="192.0.2.1")], "success_after_failures") == ["high"]
    assert severities([*guesses, login(NOW + 60, ip="192.0.2.1", passwordless=True)], "success_after_failures") == []


def test_owner_who_logs_in_during_an_attack_is_not_the_guesser_and_does_not_cover_for_them():
    records = [*habit(), *failures(20, **STRANGER), login(NOW + 200, **HOME)]
    assert severities(records, "success_after_failures") == []
    assert severities([*records, login(NOW + 210, **STRANGER)], "success_after_failures") == ["high"]


def test_every_account_that_a_spray_opens_is_high():
    spray = [login(at, "failure", f"user{at}", "203.0.113.9") for at in range(40)]
    opened = [login(50 + at, user=f"weak{at}", ip="203.0.113.9") for at in range(6)]
    found = alerts([*spray, *opened], "success_after_failures")
    assert [(one.entities["user"], one.severity) for one in found] == [(f"weak{at}", "high") for at in range(6)]


def test_impossible_travel_cites_both_logins_and_not_the_owners_return():
    (finding,) = alerts([*habit(), login(NOW + 600, **STRANGER), login(NOW + 2 * HOUR, **HOME)], "impossible_travel")
    assert (finding.severity, [one.event.ip for one in finding.evidence]) == ("high", ["198.51.100.7", "203.0.113.9"])
    assert finding.reasons[1].observed == pytest.approx(15_950, abs=30)


def test_owner_who_logs_in_just_after_the_intruder_reveals_them():
    records = [*habit(), login(NOW + DAY, **STRANGER), login(NOW + DAY + 600, **HOME)]
    assert severities(records, "impossible_travel") == ["high"]


@pytest.mark.parametrize(
    ("at", "change", "settings"),
    [
        (DAY, {}, {}),
        (600, {"proxy": True}, {}),
        (600, {"asn": 13335}, {}),
        (600, {}, {"egress_networks": ["203.0.113.0/24"]}),
        (600, {"latitude": 0, "longitude": 0}, {}),
        (600, {"latitude": None, "longitude": None}, {}),
        (60, TROMSO, {}),
    ],
    ids=["a flight", "a proxy", "a relay", "known egress", "null island", "no location", "the same carrier"],
)
def test_what_is_not_impossible_travel(at, change, settings):
    records = [*habit(), login(NOW + at, **STRANGER | change)]
    assert severities(records, "impossible_travel", impossible_travel=settings) == []


def test_own_device_on_a_vpn_is_low_once():
    hops = [
        login(
            NOW + day * DAY + 600 * abroad,
            **HOME | ({**SYDNEY, "ip": f"203.0.{day}.9", "asn": 64600 + day} if abroad else {}),
        )
        for day in range(1, 9)
        for abroad in (0, 1)
    ]
    assert severities([*habit(), *hops], "impossible_travel") == ["low"]


def test_unfamiliar_login_says_what_is_new():
    (finding,) = alerts([*habit(), login(NOW + DAY, **STRANGER)])
    assert (finding.rule, finding.severity, finding.model[:6]) == ("unfamiliar_login", "medium", "login@")
    assert "new address, network, provider, country, device and browser" in finding.summary


@pytest.mark.parametrize(
    "change",
    [
        {"ip": "192.0.2.4"},
        {"device": "new", "user_agent": "Safari/18"},
        SYDNEY | {"ip": "192.0.2.4"},
        {"user_agent": "Firefox/141.0"},
    ],
    ids=["new address", "new phone at home", "own laptop abroad", "browser update"],
)
def test_one_ordinary_change_is_not_unfamiliar(change):
    assert alerts([*habit(), login(NOW + DAY, **HOME | change)]) == []


def test_intruders_first_login_does_not_vouch_for_the_next():
    scanned = Scanner(Settings()).scan(batch_of([*habit(), *(login(NOW + DAY + at, **STRANGER) for at in range(3))]))
    assert scanned.flagged[-4:].tolist() == [False, True, True, True]
    assert np.isnan(scanned.scores["login"]).tolist() == [True] * 5 + [False] * 29


def test_slack_of_a_cadence_follows_the_user():
    def logins(gaps):
        return [login(DAY * int(day)) for day in np.cumsum(gaps)]

    irregular = [1, 12, 2, 20, 1, 9, 30, 3, 1, 15, 2, 25, 1, 18]
    assert severities(logins([1] * 20 + [25]), "login_cadence") == ["info"]
    assert severities(logins(irregular), "login_cadence") == []
    assert len(severities(logins(irregular), "login_cadence", preset="banking")) > 8


def test_slack_of_a_session_follows_the_user():
    def sessions(lengths):
        return [
            login(DAY * day + end * length, "logout" if end else "success", session=f"s{day}")
            for day, length in enumerate(lengths)
            for end in (0, 1)
        ]

    varied = [600, 200, 900, 1500, 300, 700, 100, 1100, 400, 1300, 250, 800]
    assert severities(sessions(varied), "session_length") == []
    assert severities(sessions([*varied, 30_000]), "session_length") == ["info"]
    assert len(severities(sessions(varied), "session_length", preset="banking")) > 8


def test_machine_accounts_have_no_habits_to_break():
    assert alerts([*habit("WS1$"), login(NOW + 90 * DAY, user="WS1$", **STRANGER)]) == []


def test_one_wrong_date_does_not_blind_the_cadence():
    records = [login(0), login(400 * DAY), *(login(DAY * day) for day in range(1, 20)), login(60 * DAY)]
    assert len(records) - 1 in [
        one.evidence[-1].origin["line"] for one in alerts(records, "login_cadence", preset="banking")
    ]


def test_name_of_an_account_that_does_not_exist_stays_out_of_findings_and_texts():
    records = failures(30, user="hunter2", unknown_user=True)
    found = alerts(records)
    assert [(one.rule, one.entities) for one in found] == [("failed_logins", {"ip": "198.51.100.7"})]
    assert b"hunter2" not in msgspec.json.encode(found) + batch_of(records).texts.tobytes()
    shown = Scanner(Settings(input={"keep_unknown_names": True})).scan(batch_of(records, keep_unknown_names=True))
    assert shown.findings[0].evidence[-1].event.user == "hunter2"


def test_keystrokes_and_cookies_are_never_evidence():
    (finding,) = alerts(failures(3, keystrokes=[91.5, 120.25], device="c00c1e" * 6, session="5e55" * 8))
    assert (finding.evidence[-1].event.device, finding.evidence[-1].event.session) == ("c00c1ec0…", "5e555e55…")
    assert b"91.5" not in msgspec.json.encode(finding)


def test_flood_of_invented_names_evicts_no_profile():
    detector = USER.detector(Settings(), 64)
    flood = [one for number in range(3000) for one in failures(3, user=f"name{number}")]
    assert detect(detector, None, batch_of([login(0, **HOME), *flood])).observation.evicted > 2000
    assert detector.observe(batch_of([login(NOW + DAY, **HOME)])).features["device_share"].tolist() == [1]


def test_rule_can_be_turned_off():
    assert alerts(failures(30), failed_logins={"enabled": False}) == []


def test_lesser_finding_does_not_hold_back_a_page():
    phone = OSLO | {"ip": "192.0.2.4", "device": "new"}
    typos = [*habit(), *failures(3, **phone), login(NOW + 100, **phone)]
    guessed = [*typos, *failures(20, NOW + 600, **STRANGER), login(NOW + 900, **STRANGER)]
    assert severities(guessed, "success_after_failures") == ["medium", "high"]
    vpn = [*habit(), login(NOW + 60, **HOME | SYDNEY | {"ip": "192.0.2.4"})]
    assert severities([*vpn, login(NOW + 900, **STRANGER)], "impossible_travel") == ["low", "high"]


def test_intruder_who_came_first_is_the_one_named_and_stays_untrusted():
    records = [*habit(), login(NOW + DAY, **STRANGER), login(NOW + DAY + 600, **HOME)]
    found = alerts([*records, login(NOW + DAY + 3 * HOUR, **STRANGER)], "impossible_travel")
    assert [(one.severity, one.entities["ip"]) for one in found] == [("high", "203.0.113.9")] * 2


def test_colleagues_who_get_in_after_an_outage_are_no_victims_of_a_spray():
    def everyone(at, outcome):
        return [login(at + number, outcome, f"user{number}") for number in range(12)]

    outage = [one for retry in range(3) for one in everyone(DAY + 20 * retry, "failure")]
    records = [
        *everyone(0, "success"),
        *outage,
        login(DAY + 99, user="ANONYMOUS LOGON"),
        *everyone(DAY + 100, "success"),
    ]
    assert alerts(records, "success_after_failures") == []


@pytest.mark.parametrize(("at", "ip"), [(60, "10.0.0.5"), (60, None), (2 * HOUR, "192.0.2.1")])
def test_background_guessing_does_not_make_the_administrators_login_page(at, ip):
    guesses = [login(number, "failure", "root", f"203.0.113.{number}") for number in range(6)]
    assert severities([*guesses, login(at, user="root", ip=ip)], "success_after_failures") == ["medium"]
