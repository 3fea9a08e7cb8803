"""Locations and ASNs from MaxMind-format databases, for logins that give none."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import maxminddb

from tocsin.errors import TocsinError
from tocsin.events.logins import LoggedLogin
from tocsin.events.rows import address_text
from tocsin.formats.codes import CODES
from tocsin.formats.shapes import lookup

# A database that knows only the country gives its centre, and a radius of 1,000 km.
MAX_RADIUS_KM = 500
_PROXY_KEYS = ("is_anonymous", "is_anonymous_vpn", "is_public_proxy", "is_tor_exit_node")


class _Place(NamedTuple):
    country: str | None = None
    asn: int | None = None
    latitude: float | None = None
    longitude: float | None = None
    proxy: bool = False


def _open(path: Path) -> maxminddb.Reader:
    try:
        return maxminddb.open_database(path)
    except (OSError, ValueError, maxminddb.InvalidDatabaseError):
        raise TocsinError(f"input.geoip names {path}, which is missing or is no MaxMind-format database") from None


class Places:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._databases = list(map(_open, paths))
        self._find = lru_cache(maxsize=50_000)(self._look_up)

    def complete(self, one: Any) -> Any:
        """What the event says comes first. Raises ValueError for a bad address."""
        place = self._find(CODES["ip"][one.ip])
        login = LoggedLogin(*(getattr(one, name) for name in LoggedLogin.__struct_fields__))
        login.country, login.asn = one.country or place.country, one.asn or place.asn
        login.proxy = one.proxy or place.proxy
        if not (one.latitude or one.longitude):
            login.latitude, login.longitude = place.latitude, place.longitude
        return login

    def _look_up(self, halves: tuple[int, int]) -> _Place:
        record: dict[str, Any] = {}
        for database in self._databases if any(halves) else ():
            is_covered = (halves[0] == 0 and halves[1] >> 32 == 0xFFFF) or database.metadata().ip_version == 6
            if is_covered and isinstance(found := database.get(address_text(*halves)), dict):
                record = found | record
        location = record.get("location") or {}
        is_exact = location.get("accuracy_radius", 0) <= MAX_RADIUS_KM and "latitude" in location
        return _Place(
            lookup(record, ("country", "iso_code")),
            record.get("autonomous_system_number") or lookup(record, ("traits", "autonomous_system_number")),
            float(location["latitude"]) if is_exact else None,
            float(location["longitude"]) if is_exact else None,
            any(record.get(key) or lookup(record, ("traits", key)) for key in _PROXY_KEYS),
        )
