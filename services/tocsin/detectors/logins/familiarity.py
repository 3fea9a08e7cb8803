"""What is usual for a user: addresses, networks, countries, devices and hours.

A value seen for the first time is on probation for a while, so that an intruder's first login does not vouch
for their second.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.logins.keys import has_address, name_an_account
from tocsin.detectors.subjects import source_key
from tocsin.events import Row, Rows
from tocsin.events.logins import SUCCESS
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.population import Population

NOUNS = ("address", "network", "provider", "country", "device", "browser")
ADDRESS, NETWORK, PROVIDER, COUNTRY, DEVICE, BROWSER, HOUR = range(7)
TRAITS = len(NOUNS)
SLOTS = 8
# Stands for a value that the login does not give. For a device or a browser it is learnt like any other, since
# the client chooses to leave those out.
NOT_GIVEN = 1
# Each login makes earlier ones count this much less.
FADING = 0.99
CHURN_LOGINS = 30

_VALUE = np.dtype([("key", "<u4"), ("trusted_from", "<u4"), ("weight", "<f4")])
PROFILE = np.dtype(
    [
        ("logins", "<u4"),
        ("weight", "<f4"),
        ("values", _VALUE, (TRAITS, SLOTS)),
        ("churn", "<f4", (TRAITS,)),
        ("hours", "<f4", (24,)),
    ]
)

# In the order in which `describe` writes them.
DESCRIPTIONS = {
    **{f"{noun}_share": f"share of the user's logins from this {noun}" for noun in NOUNS},
    "hour_share": "share of the user's logins within an hour of this time of day",
    **{f"{noun}_churn": f"share of the user's recent logins that came from a new {noun}" for noun in NOUNS},
    **{f"{noun}_crowd": f"share of all users who have used this {noun}" for noun in (*NOUNS, "hour")},
    "place_surprise": "surprise at what is new about the place, in bits",
    "device_surprise": "surprise at what is new about the device, in bits",
    "surprise": "surprise at all that is new about the login, in bits",
    "logins": "earlier logins of the user",
    "is_egress": "whether the address is a VPN or a shared way out",
}
_SHARES, _CHURNS, _CROWDS, _SURPRISES = 0, TRAITS + 1, 2 * TRAITS + 1, 3 * TRAITS + 2

Values = NDArray[np.uint32]


@compiled
def read_values(login: Row, values: Values) -> None:
    """A network is a /24, or an IPv6 /48."""
    network = short_hash(login.ip[0] >> np.uint64(16), np.uint64(0) if login.ip[0] else login.ip[1] >> np.uint64(8))
    values[ADDRESS], values[NETWORK] = (source_key(login), network) if has_address(login) else (0, 0)
    values[PROVIDER] = short_hash(0, login.asn) if login.asn else 0
    values[COUNTRY], values[DEVICE], values[BROWSER] = login.country, login.device, login.agent
    for trait in range(TRAITS):
        values[trait] = max(values[trait], NOT_GIVEN)
    values[HOUR] = int(login.time) // 3600 % 24


@compiled
def _share(profile: Row, trait: int, key: int, at: int) -> float:
    weight, is_ever_given = 0.0, key != NOT_GIVEN
    for slot in range(SLOTS):
        value = profile.values[trait, slot]
        is_ever_given |= value.key > NOT_GIVEN and trait >= DEVICE
        weight += value.weight if value.key == key and value.trusted_from <= at else 0
    return weight / max(profile.weight, 1) if is_ever_given else np.nan


@compiled
def _churn(profile: Row, trait: int, at: int) -> float:
    """Without the values that are on probation."""
    waiting = 0
    for slot in range(SLOTS):
        waiting += profile.values[trait, slot].trusted_from > at
    return float(max(profile.churn[trait] - waiting / max(min(profile.logins, CHURN_LOGINS), 1) - 1e-6, 0))


@compiled
def _crowd(keys: NDArray[np.uint64], counts: NDArray[np.uint32], trait: int, value: int) -> int:
    key = np.uint64(trait << 32 | value)
    place = np.searchsorted(keys, key)
    return int(counts[place]) if place < len(keys) and keys[place] == key else 0


@compiled
def describe(
    profile: Row,
    values: Values,
    at: int,
    population: tuple[int, NDArray[np.uint64], NDArray[np.uint32]],
    features: NDArray[np.float32],
) -> None:
    users, keys, counts = population
    for trait in range(TRAITS):
        features[_SHARES + trait] = share = _share(profile, trait, values[trait], at)
        features[_CHURNS + trait] = churn = np.nan if np.isnan(share) else _churn(profile, trait, at)
        if share == 0:
            bits = -math.log2(min(churn + 0.5 / (profile.weight + 1), 1))
            features[_SURPRISES + (trait >= DEVICE)] += bits
            features[_SURPRISES + 2] += bits
    hours, hour = profile.hours, np.int64(values[HOUR])
    near = hours[(hour + 23) % 24] + hours[hour] + hours[(hour + 1) % 24]
    features[_SHARES + HOUR] = near / max(profile.weight, 1)
    for trait in range(TRAITS + 1):
        is_counted = users > 0 and (trait == HOUR or values[trait] != NOT_GIVEN)
        features[_CROWDS + trait] = _crowd(keys, counts, trait, values[trait]) / users if is_counted else np.nan


@compiled
def is_known(features: NDArray[np.float32], values: Values, trait: int) -> bool:
    return bool(values[trait] != NOT_GIVEN and features[_SHARES + trait] > 0)


@compiled
def is_new(features: NDArray[np.float32], trait: int) -> bool:
    return bool(features[_SHARES + trait] == 0)


@compiled
def _note(slots: Rows, key: int, trusted_from: int) -> bool:
    """Returns whether the value is new. It takes the place of the lightest."""
    own, lightest = -1, 0
    for slot in range(SLOTS):
        slots[slot].weight *= FADING
        own = slot if slots[slot].key == key else own
        lightest = slot if slots[slot].weight < slots[lightest].weight else lightest
    if own >= 0:
        slots[own].weight += 1
    else:
        slots[lightest].key, slots[lightest].trusted_from, slots[lightest].weight = key, trusted_from, 1
    return own < 0


@compiled
def learn(profile: Row, values: Values, trusted_from: int) -> None:
    for trait in range(TRAITS):
        is_first = _note(profile.values[trait], values[trait], trusted_from) and profile.logins > 0
        profile.churn[trait] += (is_first - profile.churn[trait]) / min(profile.logins + 1, CHURN_LOGINS)
    for hour in range(24):
        profile.hours[hour] *= FADING
    profile.hours[values[HOUR]] += 1
    profile.logins, profile.weight = profile.logins + 1, profile.weight * FADING + 1


@compiled
def distrust(profile: Row, trusted_from: int, until: int) -> None:
    """Prolong the probation of what one login brought."""
    for trait in range(TRAITS):
        for value in profile.values[trait]:
            if value.trusted_from == trusted_from:
                value.trusted_from = until


@compiled
def _all_values(logins: Rows) -> Values:
    values = np.empty((len(logins), TRAITS + 1), np.uint32)
    for event in range(len(logins)):
        read_values(logins[event], values[event])
    return values


def census(logins: Rows) -> Population:
    logins = logins.compress(name_an_account(logins) & (logins["outcome"] == SUCCESS))
    return Population.count(logins["user"][:, 0], list(_all_values(logins).T))
