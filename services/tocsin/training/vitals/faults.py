"""Injecting faults into recordings, by the evaluation's protocol."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tocsin.detectors.vitals.alarms import DRIFT, KINDS, OFFSET, REPLAY, SPIKE, STUCK
from tocsin.events.vitals import CHANNELS, HEART_RATE, PRESSURE, PULSE, RESPIRATION, SPO2, TEMPERATURE
from tocsin.training.vitals.recordings import Recording, Values

SIZES = {
    **dict.fromkeys((HEART_RATE, PULSE, PRESSURE), (15, 40)),
    SPO2: (4, 12),
    RESPIRATION: (6, 15),
    TEMPERATURE: (1, 3),
}
LENGTHS = {SPIKE: (1, 3), STUCK: (15, 60), DRIFT: (30, 90), OFFSET: (15, 60), REPLAY: (15, 60)}
DISGUISE_NOISE = 0.5
DRAWS = 50


@dataclass(frozen=True)
class Protocol:
    """The defaults are the evaluation's. Ranges count readings, and include both ends."""

    sensors: tuple[int, ...] = (HEART_RATE, PULSE, SPO2, RESPIRATION, PRESSURE)
    kinds: tuple[int, ...] = tuple(range(len(KINDS)))
    warm_up: tuple[int, int] = (120, 180)
    apart: tuple[int, int] = (60, 180)
    lags: tuple[int, int] = (60, 120)
    shortening: int = 1
    """Divides the lengths, for recordings with few readings."""
    decimals: int = 1
    is_disguised: bool = False


class Episode(NamedTuple):
    start: int
    end: int
    kind: int
    sensors: tuple[int, ...]


def _between(rng: np.random.Generator, bounds: tuple[int, int]) -> int:
    return int(rng.integers(bounds[0], bounds[1] + 1))


def _altered(source: Values, episode: Episode, protocol: Protocol, rng: np.random.Generator) -> Values | None:
    """None where the protocol draws again."""
    start, end, kind, (sensor, *_) = episode
    size = rng.uniform(*SIZES[sensor]) * (-1 if sensor == SPO2 else rng.choice([-1, 1]))
    true, lag = source[start:end], _between(rng, protocol.lags)
    if end > len(source) or (kind == REPLAY and lag > start):
        return None
    if kind in (STUCK, REPLAY):
        false = source[start - lag : end - lag] if kind == REPLAY else np.broadcast_to(source[start - 1], true.shape)
        noise = DISGUISE_NOISE / (10 if sensor == TEMPERATURE else 1)
        false = false + (rng.normal(0, noise, true.shape) if protocol.is_disguised else 0)
    elif kind == DRIFT:
        false = true + size * np.arange(1, len(true) + 1)[:, None] / len(true)
    else:
        false = true + size * (1.5 if kind == SPIKE else 1)
    false = false.round(1 if sensor == TEMPERATURE else protocol.decimals)
    change = np.abs(false - true)
    return None if np.isnan(change).any() or false.min() < 1 or change.max() < SIZES[sensor][0] / 4 else false


def inject(recording: Recording, protocol: Protocol, rng: np.random.Generator) -> tuple[Recording, list[Episode]]:
    source, values, episodes = recording.values, recording.values.copy(), []
    is_recorded, start = np.isfinite(source).sum(axis=0) > 0, _between(rng, protocol.warm_up)
    while start < len(source):
        for _ in range(DRAWS):
            kind, sensor = (chosen[rng.integers(len(chosen))] for chosen in (protocol.kinds, protocol.sensors))
            length = max(_between(rng, LENGTHS[kind]) // protocol.shortening, 1)
            sensors = (HEART_RATE, PULSE) if protocol.is_disguised and sensor <= PULSE else (sensor,)
            wanted = range(PRESSURE, len(CHANNELS)) if sensor == PRESSURE else sensors
            columns = [channel for channel in wanted if is_recorded[channel]]
            episode = Episode(start, start + length, kind, tuple(one for one in sensors if is_recorded[one]))
            if episode.sensors and (false := _altered(source[:, columns], episode, protocol, rng)) is not None:
                values[start : episode.end, columns] = false
                episodes.append(episode)
                start = episode.end
                break
        start += _between(rng, protocol.apart)
    return replace(recording, values=values), episodes
