"""Which addresses expect an answer, and which count as one entity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Rows
from tocsin.events.rows import address_text
from tocsin.methods.addresses import is_inside
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import hash_pair


@compiled
def is_group(address: Any) -> bool:
    """Multicast and broadcast addresses, from which no answer is due."""
    if address[0]:
        return bool(address[0] >> np.uint64(56) == 0xFF)
    return bool((address[1] >> np.uint64(24)) & np.uint64(0xFF) >= 224)


@compiled
def is_link_local(address: Any) -> bool:
    if address[0]:
        return bool(address[0] >> np.uint64(54) == 0xFE80 >> 6)
    return bool((address[1] >> np.uint64(16)) & np.uint64(0xFFFF) == 0xA9FE)


@compiled
def source_low_half(address: Any, home: Rows) -> Any:
    """An outsider can pick any address of its IPv6 /64, so that is the entity. At home it is a whole LAN."""
    return np.uint64(0) if address[0] and not is_inside(address, home) else address[1]


@compiled
def source_keys(flows: Rows, home: Rows) -> NDArray[np.uint64]:
    keys = np.empty((len(flows), 2), np.uint64)
    for event in range(len(flows)):
        keys[event, 0], keys[event, 1] = flows[event].src_ip[0], source_low_half(flows[event].src_ip, home)
    return keys


def source_name(address: Any, inside: bool) -> str:
    high, low = address
    return f"{address_text(high, 0)}/64" if high and not inside else address_text(high, low)


@compiled
def source_hashes(flows: Rows) -> NDArray[np.uint64]:
    """By /64 even at home, so that a change of the home networks moves no entity to another partition."""
    hashes = np.empty(len(flows), np.uint64)
    for event in range(len(flows)):
        address = flows[event].src_ip
        hashes[event] = hash_pair(address[0], np.uint64(0) if address[0] else address[1])
    return hashes


@compiled
def target_hashes(flows: Rows) -> NDArray[np.uint64]:
    hashes = np.empty(len(flows), np.uint64)
    for event in range(len(flows)):
        hashes[event] = hash_pair(flows[event].dst_ip[0], flows[event].dst_ip[1])
    return hashes
