"""Place posts in time: zones, UTC instants and day numbers. The machine's own zone never enters."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LONG_AGO = -(10**6)
"""A day number before any post's."""
OFFSET = r"(?:utc|gmt)? ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"


@lru_cache(maxsize=32)
def _zone(name: str) -> tzinfo:
    offset = re.fullmatch(OFFSET, name.lower())
    return fixed_zone(offset) if offset else ZoneInfo(name)


def zone_named(name: Any) -> tzinfo:
    try:
        return _zone(name)
    except AttributeError, KeyError, OSError, TypeError, ValueError:
        raise ValueError("a zone such as Asia/Shanghai, UTC or +08:00") from None


def fixed_zone(parts: re.Match[str]) -> tzinfo:
    """The zone that a match of `OFFSET` spells."""
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return timezone(-offset if parts["sign"] == "-" else offset)


def place_in_time(moment: datetime, zone: tzinfo | None) -> tuple[str, str]:
    """A post's `posted_at` and `day`, under the store's zone."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone or UTC)
    day = (moment.astimezone(zone) if zone else moment).date()
    # A whole datetime is slow to print, for its offset.
    utc = moment.astimezone(UTC)
    return f"{utc.date().isoformat()}T{utc.time().isoformat()[:8]}Z", day.isoformat()


@lru_cache(maxsize=4096)
def day_number(day: str) -> int:
    """Days since 1970."""
    return (date.fromisoformat(day) - EPOCH.date()).days


def day_text(number: int) -> str:
    return (EPOCH.date() + timedelta(number)).isoformat()


def real_day() -> int:
    """Today's day number by the machine's clock, in UTC."""
    return (datetime.now(UTC) - EPOCH).days
