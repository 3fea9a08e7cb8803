"""Every view. Routing, the workers, `scan` and the conformance suite all start from this list."""

from tocsin.detectors import logins, network, vitals
from tocsin.detectors.contract import View

VIEWS: tuple[View, ...] = (*network.VIEWS, *logins.VIEWS, *vitals.VIEWS)
