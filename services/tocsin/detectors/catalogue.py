"""Every view. Routing, the workers, `scan` and the conformance suite all start from this list."""

from tocsin.detectors import clicks, logins, network, vitals
from tocsin.detectors.contract import View

VIEWS: tuple[View, ...] = (*network.VIEWS, *logins.VIEWS, *clicks.VIEWS, *vitals.VIEWS)
