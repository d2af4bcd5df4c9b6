"""Read the times that people and collectors write, or refuse them with the cause."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from email.utils import parsedate_to_datetime
from numbers import Integral, Real
from typing import Any, Literal
from unicodedata import normalize

from ..days import EPOCH, OFFSET, fixed_zone

DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_LONGEST = 80
_YEARS = range(1900, 2200)
# POSIX's rule: 69 is 1969, and 68 is 2068.
_CENTURY_PIVOT = 69

_CLOCK = (
    r"(?:[ t,]{0,2}(?:(?:星期|周). ?)?(?P<half>上午|早上|下午|傍晚|晚上|凌晨|中午)? ?"
    r"(?P<hour>\d\d?)[:时点](?P<minute>\d\d?)分?"
    r"(?::?(?P<second>\d\d?)(?:[.,]\d{1,9})?秒?)? ?(?P<meridiem>[ap]m|上午|下午)?)?"
    rf" ?(?P<zone>{OFFSET}|[a-z]{{1,4}})?"
)
_YEAR_FIRST = re.compile(rf"(\d{{4}}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?) ?日?{_CLOCK}", re.ASCII)
_SHORT_YEAR_FIRST = re.compile(rf"(\d\d)年(\d\d?)月(\d\d?)日?{_CLOCK}", re.ASCII)
_ANY_ORDER = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d?){_CLOCK}", re.ASCII)
_DIGITS_ONLY = re.compile(
    r"((?:19|2[01])\d\d)(\d\d)(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(\d{3})?)?)?)?"
)
# Python reads the 30 of 09.30 as a fraction of a second.
_HOUR_WITH_A_POINT = re.compile(r"(?<=-\d\d[ T]\d\d)[.,]\d")
_NUMBER = re.compile(r"\d+(?:\.\d+)?", re.ASCII)
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
# Twitter's and Weibo's layout. A whole crawl has it, so it is spared the slow general parser.
_CLASSIC = re.compile(r"[a-z]{3} ([a-z]{3}) (\d\d) (\d\d:\d\d:\d\d \+\d{4}) ([12]\d{3})", re.ASCII)
_RELATIVE = re.compile(r"[今昨前]天|刚刚|[秒钟时天周月年]前|\bago\b|today|yesterday|now")
_NO_YEAR = re.compile(r"\d\d?[月/-]\d\d?日?(?: .*)?")
# dateutil reads GMT+8 as POSIX does, with the sign reversed. JavaScript adds the zone's name.
_MISLEADS_DATEUTIL = re.compile(r"(?:GMT|UTC|(?<=\d )[A-Z]{2,3}T)(?=[+-]\d)|(?<=\d{4}) \(.*\)$")

# Hours east of UTC that each abbreviation can stand for.
_ZONE_NAMES: dict[str, tuple[float, ...]] = {
    "z": (0,),
    "ut": (0,),
    "utc": (0,),
    "gmt": (0,),
    "wet": (0,),
    "west": (1,),
    "cet": (1,),
    "cest": (2,),
    "eet": (2,),
    "eest": (3,),
    "msk": (3,),
    "hkt": (8,),
    "sgt": (8,),
    "jst": (9,),
    "kst": (9,),
    "aest": (10,),
    "aedt": (11,),
    "est": (-5,),
    "edt": (-4,),
    "cdt": (-5,),
    "mst": (-7,),
    "mdt": (-6,),
    "pst": (-8,),
    "pdt": (-7,),
    "cst": (8, -6),
    "ist": (5.5, 2, 1),
    "bst": (1, 6),
}


class AmbiguousDateError(ValueError):
    """The day, the month and the year could be in more than one order."""


class AmbiguousZoneError(ValueError):
    """The zone's abbreviation has several meanings."""


def read_time(value: Any, order: DateOrder | None = None, home: tzinfo | None = None) -> datetime:
    """The time as written, with a zone only if it gave one. Raises ValueError with the cause.

    `order` settles a date such as 03/04/2021, and the zone `home` settles a name such as CST.
    """
    try:
        moment = _read_text(value, order, home) if isinstance(value, str) else _read_object(value)
    except OverflowError:
        raise ValueError(f"time {value!r:.40} is out of range") from None
    if moment.year not in _YEARS:
        raise ValueError(f"time {value!r:.40} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    return moment


def possible_orders(written: str) -> set[DateOrder]:
    """The orders that a date could be in: 25/03/2021 has one, and 2021-03-25 rules none out."""
    parts = _ANY_ORDER.fullmatch(written.strip().lower()[:_LONGEST])
    days = _days_by_order(parts) if parts else {}
    return set(days or DATE_ORDERS)


def _read_object(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return _read_number(int(value) if isinstance(value, Integral) else float(value))
    if type(value).__name__ == "datetime64":
        return _read_object(value.astype("datetime64[us]").item())
    raise ValueError(f"time is a {type(value).__name__}, not a date, a number or text")


def _read_number(number: float) -> datetime:
    """Each way to count time has a range of its own for the years that posts come from."""
    if number % 1 == 0 and (spelt := _read_digits(int(number))):
        return spelt
    if 30_000 <= number < 70_000:
        spreadsheet_epoch = datetime(1899, 12, 30)
        return spreadsheet_epoch + timedelta(seconds=round(number * 86400))
    # Finer units start later, since smaller counts are more likely .NET's ticks or a date's digits.
    for per_second, earliest in ((1, 1e8), (1e3, 7e8), (1e6, 7e8), (1e9, 7e8)):
        if earliest <= number / per_second < 7e9:
            return EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(
        f"time {number:g} is neither a whole date nor a plausible count of seconds since 1970"
    )


def _read_digits(number: int) -> datetime | None:
    """A time such as 202105010930, from the day down to the millisecond."""
    parts = _DIGITS_ONLY.fullmatch(str(number)) if number < 10**17 else None
    if not parts:
        return None
    # Ten digits may also count seconds, which wins once that time has come.
    if len(parts[0]) == 10 and number < datetime.now(UTC).timestamp() + 86400:
        return None
    year, month, day, hour, minute, second, thousandths = (
        int(part or 0) for part in parts.groups()
    )
    try:
        return datetime(year, month, day, hour, minute, second, thousandths * 1000)
    except ValueError:
        return None


def _read_text(written: str, order: DateOrder | None, home: tzinfo | None) -> datetime:
    text = written.strip()
    if len(text) > _LONGEST:
        raise ValueError(f"time {text[:20]!r}... is too long to be a time")
    if text[4:5] != "-" and _NUMBER.fullmatch(text):
        return _read_number(int(text) if text.isdigit() else float(text))
    if text[13:14] in (".", ",") and _HOUR_WITH_A_POINT.search(text):
        raise ValueError(f"time {written!r} has a point after its hour; write it as 09:30")
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        text = " ".join(normalize("NFKC", text).split())
    try:
        moment = _read_layout(text, order, home)
    except (AmbiguousDateError, AmbiguousZoneError) as error:
        raise type(error)(f"time {written!r} {error}") from None
    except ValueError as error:
        raise ValueError(f"time {written!r} is not a real time: {error}") from None
    if moment:
        return moment
    if _RELATIVE.search(text.lower()):
        raise ValueError(f"time {written!r} is relative to when it was collected, which is unknown")
    cause = "has no year" if _NO_YEAR.fullmatch(text) else "is not a date"
    raise ValueError(f"time {written!r} {cause}")


def _read_layout(text: str, order: DateOrder | None, home: tzinfo | None) -> datetime | None:
    lower = text.lower()
    if parts := _YEAR_FIRST.fullmatch(lower) or _SHORT_YEAR_FIRST.fullmatch(lower):
        return _on_day(date(_full_year(parts[1]), int(parts[2]), int(parts[3])), parts, home)
    if parts := _ANY_ORDER.fullmatch(lower):
        return _on_day(_choose_day(parts, order), parts, home)
    if parts := _CLASSIC.fullmatch(lower):
        month, day, clock, year = parts.groups()
        return parsedate_to_datetime(f"{day} {month} {year} {clock}")
    if _MONTH_NAME.search(lower):
        return _read_english(text, home)
    return None


def _full_year(digits: str) -> int:
    if len(digits) > 2:
        return int(digits)
    return int(digits) + (1900 if int(digits) >= _CENTURY_PIVOT else 2000)


def _days_by_order(parts: re.Match[str]) -> dict[DateOrder, date]:
    """The real days that three numbers can spell. One that is past beats one that is to come."""
    first, second, third = parts[1], parts[2], parts[3]
    spellings: dict[DateOrder, tuple[str, str, str]] = {
        "dmy": (third, second, first),
        "mdy": (third, first, second),
        "ymd": (first, second, third),
    }
    days = {}
    for order, (year, month, day) in spellings.items():
        if len(year) > 1:
            with suppress(ValueError):
                days[order] = date(_full_year(year), int(month), int(day))
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    if len(third) == 2 and min(days.values(), default=date.max) <= tomorrow:
        return {order: day for order, day in days.items() if day <= tomorrow}
    return days


def _choose_day(parts: re.Match[str], order: DateOrder | None) -> date:
    days = _days_by_order(parts)
    if order and order not in days:
        raise ValueError(f"it is no date in the order {order}")
    if not days:
        raise ValueError("no order of its numbers makes a date")
    if not order and len(set(days.values())) > 1:
        raise AmbiguousDateError(
            "could be read in more than one order; write it as YYYY-MM-DD, "
            f"or give --date-order {' or '.join(days)}"
        )
    return days[order or next(iter(days))]


def _on_day(day: date, clock: re.Match[str], home: tzinfo | None) -> datetime:
    """The time on `day` that a match of `_CLOCK` gives."""
    hour = _hour_of_day(int(clock["hour"] or 0), clock["half"] or clock["meridiem"])
    minute, second = int(clock["minute"] or 0), int(clock["second"] or 0)
    if clock["hour"] == "24" and minute == second == 0:
        day, hour = day + timedelta(1), 0
    elif clock["half"] == "晚上" and hour < 5:
        day += timedelta(1)  # The small hours belong to the evening before.
    moment = datetime(day.year, day.month, day.day, hour, minute, second)
    if clock["sign"]:
        return moment.replace(tzinfo=fixed_zone(clock))
    return _in_named_zone(moment, clock["zone"], home) if clock["zone"] else moment


def _hour_of_day(hour: int, half: str | None) -> int:
    if half is None or hour > 12:
        return hour
    if half == "中午":
        return hour + 12 if hour < 10 else hour
    if half == "晚上" and hour % 12 < 5:
        return hour % 12
    if half in ("pm", "下午", "傍晚", "晚上"):
        return hour % 12 + 12
    return hour % 12


def _in_named_zone(moment: datetime, name: str, home: tzinfo | None) -> datetime:
    offsets = [timedelta(hours=hours) for hours in _ZONE_NAMES.get(name.lower(), ())]
    if not offsets:
        raise ValueError(f"its zone {name.upper()} is unknown; write an offset such as +08:00")
    if len(offsets) > 1:
        offsets = [offset for offset in offsets if home and offset == home.utcoffset(moment)]
    if not offsets:
        raise AmbiguousZoneError(
            f"has the zone {name.upper()}, which could be one of several; "
            "write an offset such as +08:00, or create the store with that timezone"
        )
    return moment.replace(tzinfo=timezone(offsets[0]))


def _read_english(text: str, home: tzinfo | None) -> datetime:
    from dateutil import parser

    zone_name = ""

    def zone_for(name: str | None, offset: int | None) -> tzinfo | None:
        nonlocal zone_name
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        zone_name = name or ""
        return None

    # dateutil fills what is missing from a default, so that is one which no post has.
    default = datetime(4, 1, 31)
    moment = parser.parse(_MISLEADS_DATEUTIL.sub("", text), default=default, tzinfos=zone_for)
    if moment.year == default.year:
        raise ValueError("it has no year")
    if str(moment.year) not in text:
        # dateutil's century moves with today's date.
        moment = moment.replace(year=_full_year(f"{moment.year % 100:02}"))
    if not re.search(rf"(?<![\d:])0?{moment.day}(?![\d:])", text):
        raise ValueError("it has no day")
    return _in_named_zone(moment, zone_name, home) if zone_name else moment
