"""`typing_rhythm`, on simulated typists and on the public sets."""

import msgspec
import numpy as np
import pytest

from tests.traffic import batch_of, login
from tests.typists import typist
from tocsin.config import Settings
from tocsin.engine.scanner import Scanner
from tocsin.errors import TocsinError
from tocsin.methods import rhythm
from tocsin.training import keystrokes
from tocsin.training.evaluate_typing import LOGIN_SECONDS, detector, equal_error_rate, evaluate_typing
from tocsin.training.results import untracked
from tocsin.training.rhythm_fit import fit

DAY = 86400


def times(count, *typists):
    return [one() for _ in range(count) for one in typists]


class Story:
    def __init__(self, logins, step=DAY / 2, preset=None, **rule):
        records = [login(at * step, **fields) for at, fields in enumerate(logins)]
        scanned = Scanner(Settings(preset=preset, logins={"typing_rhythm": rule})).scan(batch_of(records))
        self.scores = scanned.scores.get("typing", np.full(len(logins), np.nan))
        self.suspect = self.scores > 0.9
        self.findings = [one for one in scanned.findings if one.rule == "typing_rhythm"]


def test_rhythm_is_learnt_as_worked_out_by_hand():
    (one,), typed = np.zeros(1, rhythm.RHYTHM).view(np.recarray), np.zeros(3)
    one.length = 3
    for timings in ([270, 0, -90], [90, 0, -90]):  # Squashed, 270 ms is 2 and 90 ms is 1.
        rhythm.squash(np.array(timings, float), typed)
        rhythm.learn(one, typed)
    assert (one.centre[:3] / rhythm.STEPS).tolist() == [1.5, 0, -1]
    assert (one.spread[:3] / rhythm.STEPS).tolist() == [0.36, 0.16, 0.16]
    assert rhythm.departures(one, np.array([2.3, 0.3, -1.4])) == (1 / 3, 1 / 3)


@pytest.mark.parametrize("keys", [6, 11, 30, 86])
def test_impostor_is_found_at_the_eleventh_login(keys):
    story = Story([*times(10, typist(0, keys)), typist(1, keys)(pace=1.5), typist(0, keys)()])
    assert np.isnan(story.scores[:10]).all()
    assert story.suspect[10:].tolist() == [True, False]
    assert [one.severity for one in story.findings] == ["medium"]


def test_finding_explains_itself_without_timings():
    owner = typist(0)
    (finding,) = Story([*times(20, owner), owner(pace=3)], preset="banking").findings
    assert finding.summary == (
        "kim logged in from 198.51.100.7 with the right password, typed more slowly than in 20 earlier logins."
    )
    assert finding.severity == "high"
    assert b"keystrokes" not in msgspec.json.encode(finding)


@pytest.mark.parametrize("milliseconds", [0, 1, 30, 100, -1e9, 1e9])
def test_script_with_even_delays_is_found(milliseconds):
    assert Story([*times(20, typist(0)), {"keystrokes": [milliseconds] * 31}]).suspect[-1]


def test_disabled_rule_still_scores():
    story = Story([*times(20, typist(0)), typist(1)()], enabled=False)
    assert (story.suspect[-1], story.findings) == (True, [])


def test_failures_and_pasted_passwords_are_neither_scored_nor_learnt():
    others = [*times(30, typist(1, outcome="failure")), {}, {"keystrokes": []}]
    story = Story([*others, *times(10, typist(0)), typist(1)()])
    assert np.isnan(story.scores[:-1]).all()
    assert story.suspect[-1]


def test_profile_follows_an_owner_who_gets_twice_as_fast():
    owner = typist(0)
    story = Story([*(owner(pace) for pace in np.linspace(1, 0.5, 150)), owner(pace=1.2)])
    assert np.flatnonzero(story.suspect).tolist() == [150]


@pytest.mark.parametrize("fields", [{}, {"device": "theirs", "ip": "203.0.113.5"}], ids=["same device", "own device"])
def test_impostor_is_never_learnt_while_the_owner_matches(fields):
    owner, impostor = typist(0, device="mine"), typist(1, **{"device": "mine"} | fields)
    story = Story([*times(15, owner), *times(40, impostor, impostor, impostor, owner)])
    assert story.suspect[15:].tolist() == [True, True, True, False] * 40


def test_burst_of_logins_does_not_become_the_profile():
    story = Story([*times(15, typist(0)), *times(200, typist(1))], step=60)
    assert story.suspect[15:].all()
    assert len(story.findings) == 1


def test_owner_who_comes_back_unseats_an_impostor():
    owner, impostor = typist(0), typist(1)
    story = Story([*times(15, owner), *times(60, impostor), owner(), impostor()])
    assert story.suspect[-3:].tolist() == [False, False, True]
    assert len(story.findings) == 2


def test_new_password_of_the_same_length_costs_one_finding_and_is_then_guarded():
    story = Story([*times(30, typist(0)), *times(40, typist(1)), typist(2)()])
    assert np.flatnonzero(story.suspect).tolist() == [*range(30, 40), 70]
    assert len(story.findings) == 2


def test_earlier_impostor_has_no_part_in_a_new_password():
    owner, impostor = typist(0), typist(1)
    story = Story([*times(15, owner), *times(40, impostor, owner), *times(20, typist(2)), impostor()])
    assert story.suspect[-6:].tolist() == [False] * 5 + [True]


def test_each_new_password_of_another_length_is_enrolled_in_silence():
    logins = [one for keys in range(8, 18) for one in times(70, typist(keys, keys))]
    story = Story([*logins, typist(0, 17)()])
    assert np.isnan(story.scores).sum() == 100
    assert np.flatnonzero(story.suspect).tolist() == [700]


def test_logins_of_odd_lengths_do_not_evict_the_profile():
    odd = [typist(1, keys)() for keys in range(12, 40)]
    assert Story([*times(30, typist(0)), *odd, typist(1)()], step=60).suspect[-1]


@pytest.mark.parametrize("field", ["device", "user_agent", None])
def test_two_keyboards_from_the_start_are_both_learnt(field):
    laptop, desk = (typist(seed, **{field: name} if field else {}) for seed, name in enumerate(["laptop", "desk"]))
    story = Story([*times(30, laptop, desk), typist(2)()])
    assert not np.isnan(story.scores[10:]).any()
    assert np.flatnonzero(story.suspect).tolist() == [60]


def test_later_keyboard_at_the_owners_address_costs_one_finding_and_is_trusted_after_two_weeks():
    laptop, desk = typist(0, device="laptop"), typist(1, device="desk")
    story = Story([*times(20, laptop), *times(30, desk, laptop)])
    assert len(story.findings) == 1
    assert story.suspect[20:48:2].all()
    assert not story.suspect[52:].any()


def test_device_that_never_repeats_is_still_enrolled():
    owner = typist(0)
    story = Story([*(owner(device=f"visit {at}") for at in range(20)), typist(1)(device="another")])
    assert story.suspect[10:].tolist() == [False] * 10 + [True]


def test_evaluation_scores_as_a_scan_does():
    logins = [*times(15, typist(0)), *times(10, typist(1), typist(0))]
    replayed = detector()(np.array([one["keystrokes"] for one in logins]), len(logins))
    np.testing.assert_array_equal(replayed, Story(logins, step=LOGIN_SECONDS).scores)


def test_frozen_profile_learns_nothing():
    timings = np.array([one["keystrokes"] for one in times(21, typist(0))])[[*range(21), 20, 20]]
    assert len(set(detector()(timings, 20)[20:])) == 1
    assert len(set(detector()(timings, 23)[20:])) == 3


@pytest.mark.parametrize(
    ("scores", "rate"), [([1, 2, 3, 4], 0), ([1, 3, 2, 4], 0.5), ([3, 4, 1, 2], 1), ([1, 1, 1, 1], 0.5)]
)
def test_equal_error_rate(scores, rate):
    assert equal_error_rate(np.array(scores), np.array([False, False, True, True])) == rate


def test_missing_data_is_named(tmp_path):
    with pytest.raises(TocsinError, match="DSL-StrongPasswordData"):
        evaluate_typing(tmp_path, 0, untracked)


def test_shipped_weights_are_what_the_fit_gives(data):
    assert fit(keystrokes.load(data, keystrokes.CMU)) == pytest.approx(rhythm.WEIGHTS, abs=0.02)


def test_equal_error_rates_meet_their_targets(data):
    figures = evaluate_typing(data, 0, untracked).figures
    assert figures["eer_frozen"] <= 0.048
    assert figures["eer_updating"] <= 0.025
