"""One quantity of one patient: its recent values, its rolling baseline, and what they say of the newest value.

Lengths are counted in readings. The model is told how far apart those are.
"""

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row
from tocsin.methods.compiled import uncounted

HISTORY = 136
# The latest so many values are sought in the history, at every lag from there on.
ECHO, SHORT_ECHO = 16, 6
LAGS = HISTORY - 2 * ECHO + 1
# So many are tried, as a loop of this length fills the processor's vectors. Those beyond `LAGS` are ignored.
_TRIED, _WORST = 128, np.int64(1 << 62)
STEP_AGES, STEP_SIDE, OLDER = 64, 4, 40
# The baseline and what goes with it forget over so many readings.
MEMORY = 128

SERIES = np.dtype(
    [
        ("time", "<f8"),
        ("interval", "<f4"),
        ("baseline", "<f4"),
        ("spread", "<f4"),
        ("noise", "<f4"),
        ("same_share", "<f4"),
        ("longest_flat", "<f4"),
        ("count", "<u2"),
        ("flat", "<u2"),
        ("echo_lag", "<u2"),
        ("echo_age", "<u2"),
        ("history", "<i2", (HISTORY,)),  # In tenths, the newest first.
    ]
)

# Amounts are in the quantity's own unit.
AMOUNTS = (
    "jump",  # From the value before. The next three are the jumps before that.
    "jump_1",
    "jump_2",
    "jump_3",
    "shift_4",  # Of the latest values, from the mean of those at least so many readings older.
    "shift_8",
    "shift_16",
    "shift_32",
    "shift_48",
    "shift_64",
    "shift_96",
    "departure",  # From the baseline.
    "spread",  # The usual departure.
    "noise",  # The usual jump.
    "jitter_4",  # The mean jump over so many readings.
    "jitter_16",
    "scatter",  # Of the latest values around their own mean.
    "beyond",  # How far they lie outside the range of the older values.
    "range",
    "echo_error",  # How far the latest values are from the earlier stretch that is most like them.
    "short_echo_error",
    "step",  # The largest jump that has not been undone.
    "step_held",  # How much of it remains.
    "step_edges",  # The jumps on either side of it. A body takes more than one reading to change.
    "step_origin",  # The departure just before it.
    "step_partner",  # The jump of the related quantity at that reading.
)
COUNTS = (
    "step_company",  # The largest jump of an unrelated sensor at that reading, in its usual jumps.
    "step_age",
    "flat",  # For how many readings the value has not changed.
    "longest_flat",  # The longest such run before, fading.
    "same_share",  # How often it usually does not change, in per cent.
    "echo",  # How many of the latest values repeat an earlier stretch exactly.
    "echo_changes",  # How often the value changed within that repeat.
    "echo_age",  # For how many readings the same lag has fitted best.
    "count",
    "interval",  # The usual seconds between readings.
    "pause",  # The time since the last one, in those intervals.
    "residual",  # What the patient's principal components leave unexplained, in spreads.
)
BLOCK = np.dtype([(name, "<f4") for name in ("value", *AMOUNTS, *COUNTS)])
# Room to work in: the history as numbers, its running sums, and a figure for each lag.
WORK = np.dtype(
    [
        ("past", "<f4", (2 * ECHO + _TRIED,)),
        ("sums", "<f4", (HISTORY + 1,)),
        *((name, "<f4", (_TRIED,)) for name in ("error", "exact")),
    ]
)

Floats = NDArray[np.float32]


@uncounted
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@uncounted
def paced(interval: float, elapsed: float) -> float:
    """The usual interval, after one more. An outage barely moves it."""
    if interval == 0 or elapsed <= 0:
        return max(interval, elapsed)
    return interval + (clip(elapsed, interval / 4, 3 * interval) - interval) / 4


@uncounted
def push(series: Row, value: float, time: float, block: Row) -> None:
    """Take a value into the history, and describe it against the baseline as it stood."""
    history, tenths = series.history, np.int16(clip(np.rint(10 * value), -30_000, 30_000))
    if series.count == 0:
        history[:] = tenths
        series.baseline, series.time = value, time
    for age in range(HISTORY - 1, 0, -1):
        history[age] = history[age - 1]
    history[0] = tenths
    block.pause = (time - series.time) / series.interval if series.interval else 1
    series.time, series.interval = time, paced(series.interval, time - series.time)
    block.value, block.departure, block.interval = value, value - series.baseline, series.interval
    block.spread, block.noise, block.count = series.spread, series.noise, series.count
    block.longest_flat, block.same_share = series.longest_flat, 100 * series.same_share
    _learn(series, value, abs(tenths / 10 - history[1] / 10))
    block.flat = series.flat


@uncounted
def _learn(series: Row, value: float, jump: float) -> None:
    """Outliers are clipped, so a fault drags the baseline only slowly. A flat run counts once it is over."""
    series.count = min(series.count + 1, 2 * MEMORY)
    if series.count == 1:
        return
    rate, is_young = 1 / min(series.count - 1, MEMORY), series.count < 16
    reach = np.inf if is_young else 2 * series.spread + 0.1
    departure = clip(value - series.baseline, -reach, reach)
    series.baseline += rate * departure
    series.spread += rate * (abs(departure) - series.spread)
    if jump == 0:
        series.flat = min(series.flat + 1, 2 * MEMORY)
        return
    kept = (1 - rate) ** series.flat
    series.same_share = (1 - rate) * (1 - kept * (1 - series.same_share))
    series.noise += rate * ((jump if is_young else min(jump, 4 * series.noise + 0.2)) - series.noise)
    series.longest_flat, series.flat = max(series.longest_flat * (1 - 0.5 / MEMORY), series.flat), 0


@uncounted
def _mean(sums: Floats, start: int, end: int) -> float:
    return float((sums[end] - sums[start]) / (end - start))


@uncounted
def describe(series: Row, work: Row, block: Row) -> None:
    """Fill in how the newest value stands to those before it."""
    history, past, sums = series.history, work.past, work.sums
    total = 0
    for age in range(HISTORY):
        past[age] = np.float32(history[age]) * np.float32(0.1)
    for age in range(HISTORY):
        total += history[age]
        sums[age + 1] = np.float32(total) * np.float32(0.1)
    block.jump, block.jump_1 = past[0] - past[1], past[1] - past[2]
    block.jump_2, block.jump_3 = past[2] - past[3], past[3] - past[4]
    recent = _mean(sums, 0, 3)
    block.shift_4, block.shift_8 = past[0] - _mean(sums, 4, 8), recent - _mean(sums, 8, 16)
    block.shift_16, block.shift_32 = recent - _mean(sums, 16, 32), recent - _mean(sums, 32, 48)
    block.shift_48, block.shift_64 = recent - _mean(sums, 48, 64), recent - _mean(sums, 64, 96)
    block.shift_96 = recent - _mean(sums, 96, HISTORY)
    moved, scatter, centre = 0.0, 0.0, _mean(sums, 0, 12)
    for age in range(16):
        moved += abs(past[age] - past[age + 1])
        scatter += abs(past[age] - centre) if age < 12 else 0
        if age == 3:
            block.jitter_4 = moved / 4
    block.jitter_16, block.scatter = moved / 16, scatter / 12
    low = high = history[OLDER]
    for age in range(OLDER, HISTORY):
        low, high = min(low, history[age]), max(high, history[age])
    block.beyond, block.range = recent - clip(recent, low / 10, high / 10), high / 10 - low / 10
    _find_step(past, sums, work.error, series.baseline, block)


@uncounted
def _find_step(past: Floats, sums: Floats, smallness: Floats, baseline: float, block: Row) -> None:
    """A step is as large as the least of its jump, the mean change since, and the change that is left now."""
    now, side = past[0], np.float32(1 / STEP_SIDE)
    for age in range(STEP_AGES):
        before = (sums[age + 1 + STEP_SIDE] - sums[age + 1]) * side
        jump, since = past[age] - past[age + 1], sums[age + 1] / np.float32(age + 1) - before
        left = np.float32(1.5) * (now - before)
        smallness[age] = -max(min(jump, since, left), -max(jump, since, left))
    age = _least(smallness, STEP_AGES)
    before = (sums[age + 1 + STEP_SIDE] - sums[age + 1]) * side
    block.step, block.step_age, block.step_held = past[age] - past[age + 1], age, now - before
    block.step_edges = abs(past[age + 1] - past[age + 2]) + abs(past[max(age - 1, 0)] - past[age])
    block.step_origin = before - baseline


@uncounted
def jump_at(series: Row, age: int) -> float:
    return float(series.history[age] / 10 - series.history[age + 1] / 10)


@uncounted
def _least(errors: Floats, count: int) -> int:
    """The first of the least. Floats are ranked by their bits, since a minimum of integers needs no branch."""
    least = _WORST
    for lag in range(_TRIED):
        bits = np.int64(np.float32(errors[lag]).view(np.int32))
        ranked = (-(bits & 0x7FFFFFFF) if bits < 0 else bits) * _TRIED + lag
        least = min(least, ranked if lag < count else _WORST)
    return int(least % _TRIED)


@uncounted
def find_echo(series: Row, work: Row, block: Row) -> None:
    """Seek the latest values in the history. Call it after `describe`."""
    past, error, exact = work.past, work.error, work.exact
    lags = int(clip(series.count - ECHO, 1, LAGS))
    error[:] = 0
    exact[:] = 0
    for age in range(ECHO):
        # A mismatch outweighs all older ones together, so the least sum marks the longest exact repeat.
        value, weight = past[age], np.float32(1 << ECHO - age)
        for lag in range(_TRIED):
            miss = abs(past[age + ECHO + lag] - value)
            error[lag] += miss
            exact[lag] += weight if miss > 0 else np.float32(0)
        if age == SHORT_ECHO - 1:
            block.short_echo_error = error[_least(error, lags)] / SHORT_ECHO
    best = _least(error, lags)
    series.echo_age = min(series.echo_age + 1, MEMORY) if best == series.echo_lag and error[best] > 0 else 0
    series.echo_lag, block.echo_error, block.echo_age = best, error[best] / ECHO, series.echo_age
    lag, length, changes = _least(exact, lags) + ECHO, 0, 0
    while length + lag < min(series.count, HISTORY) and past[length] == past[length + lag]:
        changes += length > 0 and past[length] != past[length - 1]
        length += 1
    block.echo, block.echo_changes = length, changes
