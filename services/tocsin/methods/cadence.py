"""Following a habit, such as the gap between logins, and telling when it breaks.

The two recurrences are from G. Ruth Rajitha Rani, "Class Detection of Data Stream using Concept-Drift and
Feature-Evolution Techniques for Banking Applications". Its slack is fixed, which is noisy on irregular people.
Here it also grows to a multiple of the widest recent deviation; a multiple of 0 gives the paper's rules.

Gaps of 10, 2 and 75 days move the usual gap from 1 to 5.5, 3.75 and 39.375, and the first and last break it.
"""

from typing import NamedTuple

import numpy as np

from tocsin.events import Row
from tocsin.methods.compiled import compiled

HABIT = np.dtype([("usual", "<f8"), ("previous", "<f8"), ("widest", "<f4"), ("count", "<u4")])

FIRST_GAP_DAYS = 1.0
# The widest deviation halves in so many days, or sessions.
GAP_HALF_LIFE, LENGTH_HALF_LIFE = 365, 100


class Slack(NamedTuple):
    least: float
    deviations: float
    learning: int


class Step(NamedTuple):
    measured: float
    usual: float
    """Before this measurement."""
    slack: float
    is_broken: bool


@compiled
def _measure(habit: Row, measured: float, slack: Slack, half_lives: float) -> Step:
    allowed, deviation = max(slack.least, slack.deviations * habit.widest), abs(measured - habit.usual)
    step = Step(measured, habit.usual, allowed, habit.count >= slack.learning and deviation > allowed)
    habit.widest, habit.count = max(habit.widest * 0.5**half_lives, deviation), habit.count + 1
    return step


@compiled
def follow_gap(habit: Row, days: float, slack: Slack) -> Step:
    """The usual gap moves half-way to each new one, whether that breaks the habit or not."""
    if not habit.count:
        habit.usual = FIRST_GAP_DAYS
    step = _measure(habit, days, slack, days / GAP_HALF_LIFE)
    habit.usual = (habit.usual + days) / 2
    return step


@compiled
def follow_length(habit: Row, seconds: float, slack: Slack) -> Step:
    """The mean of the last two lengths becomes the usual one, unless it breaks the habit."""
    if not habit.count:
        habit.usual = habit.previous = seconds
    is_learning = habit.count < max(slack.learning, 1)
    step = _measure(habit, (habit.previous + seconds) / 2, slack, 1 / LENGTH_HALF_LIFE)
    is_broken = not is_learning and abs(step.measured - step.usual) >= step.slack
    habit.previous, habit.usual = seconds, habit.usual if is_broken else step.measured
    return Step(step.measured, step.usual, step.slack, is_broken)
