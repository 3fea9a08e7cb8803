"""Quantities as a sentence gives them."""

from collections.abc import Sequence

_TIMES = ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def size(count: float) -> str:
    """A number of bytes."""
    scale, unit = next(
        unit for unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "bytes")) if max(count, 1) >= unit[0]
    )
    return f"{count / scale:.{int(scale > 1 and count < 100 * scale)}f} {unit}"


def span(seconds: int) -> str:
    """A length of time, exactly."""
    length, unit = next(unit for unit in _TIMES if seconds % unit[0] == 0)
    return counted(seconds // length, unit)


def about(seconds: float) -> str:
    """A length of time, rounded."""
    length, unit = next((unit for unit in _TIMES if seconds >= 2 * unit[0]), _TIMES[-1])
    return counted(seconds / length, unit)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
