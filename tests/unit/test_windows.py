import numpy as np

from tocsin.methods import windows


def test_sightings_count_each_key_once_near_its_time():
    recent = np.zeros(3, windows.SIGHTING)
    for key, at in [(7, 100), (8, 150), (7, 160), (9, 400), (5, 410)]:
        windows.sight(recent, key, at)
    assert sorted(recent.tolist()) == [(5, 410), (7, 160), (9, 400)]
    assert [windows.count_near(recent, at, 60) for at in (100, 300, 405)] == [1, 0, 2]


def test_alarm_waits_for_its_cooldown_and_for_a_free_slot():
    alarms = np.zeros(2, windows.SIGHTING)
    tries = [(1, 0), (1, 99), (2, 50), (3, 60), (1, 100), (3, 150)]
    assert [windows.try_alarm(alarms, key, at, 100) for key, at in tries] == [
        True,
        False,
        True,
        False,
        True,
        True,
    ]


def test_tally_forgets_a_quarter_of_its_window_at_a_time():
    buckets = np.zeros(6, windows.BUCKET)
    events = [(600, True), (614, False), (645, True), (9000, True), (659, True), (660, False), (720, True)]
    expected = [(1, 1), (2, 1), (3, 2), (1, 1), (4, 3), (3, 2), (1, 1)]
    assert [windows.tally(buckets, at, 60, marked) for at, marked in events] == expected


def test_vote_gives_the_lead_of_the_majority():
    majority = np.zeros(1, windows.MAJORITY)[0]
    assert [windows.vote(majority, key) for key in (1, 1, 2, 1, 2, 2, 2)] == [1, 2, 0, 2, 0, 0, 1]


def test_history_holds_the_last_32_outcomes():
    assert windows.shift_in(0x80000001, True) == 0b11
    assert [windows.count_ones(0xF000000B, latest) for latest in (1, 3, 4, 32)] == [1, 2, 3, 7]
