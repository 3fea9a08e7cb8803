"""Times that state no zone, and syslog's, which state no year either."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from tocsin.formats.outcomes import Rejected

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
DAY = 86400
# A writer's clock and zone may be this far ahead of the reader's.
AHEAD_SECONDS = 2 * DAY
NO_TIME = 9e10
"""Far enough ahead to be given the reader's clock."""


@lru_cache(maxsize=4096)
def _start_of_hour(month: str, day: str, hour: str, zone: tzinfo | None, latest_day: float) -> float:
    latest = datetime.fromtimestamp(latest_day * DAY, UTC)
    for year in range(latest.year, latest.year - 9, -1):
        with suppress(ValueError):  # The 29th of February needs a leap year.
            time = datetime(year, MONTHS.index(month) + 1, int(day), int(hour), tzinfo=zone).timestamp()
            if time <= latest_day * DAY:
                return time
    raise Rejected(f"{month} {day} {hour}:00 is no time of any year")


class WallClock:
    """With no zone, the machine's own holds, as it does for whatever wrote its logs."""

    def __init__(self, zone: tzinfo | None, now: Callable[[], float]) -> None:
        self._zone, self._now = zone, now

    def yearless(self, month: str, day: str, hour: str, minute: str, second: str) -> float:
        """In the latest year that does not put it in the future."""
        start = _start_of_hour(month, day, hour, self._zone, (self._now() + AHEAD_SECONDS) // DAY + 1)
        return start + 60 * int(minute) + float(second)

    def iso(self, text: str) -> float:
        try:
            time = datetime.fromisoformat(text)
            return (time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp()
        except (ValueError, OverflowError):
            raise Rejected(f"{text} is no valid time") from None
