"""The worked example of Rani's paper."""

from datetime import UTC, datetime

import numpy as np

from tests.traffic import alerts, login
from tocsin.methods.cadence import HABIT, Slack, follow_gap, follow_length

TABLE = [(6, 4, 10), (6, 14, 20), (6, 16, 5), (8, 30, 30)]
FIXED = Slack(7.0, 0.0, 0)


def follow(step, measurements):
    habit = np.zeros(1, HABIT)
    return [(step(habit[0], float(one), FIXED).is_broken, float(habit["usual"][0])) for one in measurements]


def test_table_ends_at_the_printed_frequencies():
    assert follow(follow_gap, [10, 2, 75]) == [(True, 5.5), (False, 3.75), (True, 39.375)]
    assert follow(follow_length, [10, 20, 5, 30]) == [(False, 10), (False, 15), (False, 12.5), (False, 17.5)]


def test_a_difference_of_exactly_seven_breaks_a_length_but_not_a_gap():
    assert follow(follow_gap, [8]) == [(False, 4.5)]
    assert follow(follow_length, [10, 24, 24, 8]) == [(False, 10), (True, 10), (True, 10), (False, 16)]


def test_table_raises_two_cadence_findings_under_the_banking_preset():
    records = []
    for month, day, seconds in TABLE:
        start = datetime(2013, month, day, 9, tzinfo=UTC).timestamp()
        records += [login(time=start), login(outcome="logout", time=start + seconds)]
    found = [(one.rule, f"{one.time:%d %B}", one.severity) for one in alerts(records, preset="banking")]
    assert found == [("login_cadence", "14 June", "high"), ("login_cadence", "30 August", "high")]
    assert alerts(records) == []
