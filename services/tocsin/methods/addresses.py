"""Whether an address lies in some networks."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Rows
from tocsin.events.rows import address_halves
from tocsin.methods.compiled import compiled

_RANGE = np.dtype([("first", "<u8", (2,)), ("last", "<u8", (2,))])


def ranges(networks: Sequence[IPv4Network | IPv6Network]) -> Rows:
    bounds = [(address_halves(net.network_address), address_halves(net.broadcast_address)) for net in networks]
    return np.array(bounds, _RANGE)


@compiled
def is_inside(address: Any, home: Rows) -> bool:
    halves = address[0], address[1]
    for net in home:  # noqa: SIM110 (numba has no generator expressions)
        if (net.first[0], net.first[1]) <= halves and halves <= (net.last[0], net.last[1]):
            return True
    return False


@compiled
def are_inside(halves: NDArray[np.uint64], home: Rows) -> NDArray[np.bool_]:
    inside = np.empty(len(halves), np.bool_)
    for at in range(len(halves)):
        inside[at] = is_inside(halves[at], home)
    return inside
