"""Which clicks each view takes. None goes to both, and static assets go to neither."""

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Rows
from tocsin.events.clicks import ASSET, REFUSED

Mask = NDArray[np.bool_]


def name_a_user(clicks: Rows) -> Mask:
    """Whoever is refused has only claimed to be that user."""
    chosen: Mask = (clicks["user"][:, 0] != 0) & (clicks["marks"] & (ASSET | REFUSED) == 0)
    return chosen


def are_anonymous(clicks: Rows) -> Mask:
    has_address = (clicks["ip"][:, 0] | clicks["ip"][:, 1]) != 0
    chosen: Mask = has_address & (clicks["marks"] & ASSET == 0) & ~name_a_user(clicks)
    return chosen
