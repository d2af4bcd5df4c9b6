"""Read the times that people and collectors write. The machine's own zone never enters."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from functools import lru_cache
from numbers import Real
from typing import Any, Literal
from zoneinfo import ZoneInfo

DateOrder = Literal["dmy", "mdy"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 64
_YEARS = range(1900, 2200)
_OFFSET = r"(?:utc|gmt)? ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"
_CLOCK = (
    r"(?:[ t,]{0,2}(?:(?:星期|周). ?)?(?P<half>上午|下午|晚上|凌晨|中午)? ?(?P<hour>\d\d?)[:时点](?P<minute>\d\d?)分?"
    r"(?::?(?P<second>\d\d?)(?:[.,]\d{1,9})?秒?)? ?(?P<meridiem>[ap]m|上午|下午)?)?"
    rf" ?(?P<zone>z|utc|gmt|{_OFFSET})?"
)
_YEAR_FIRST = re.compile(rf"(\d{{4}}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?) ?日?{_CLOCK}", re.ASCII)
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d){_CLOCK}", re.ASCII)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY_MONTH = re.compile(rf"(\d\d?)[- ]{_MONTH}[- ](\d{{4}}|\d\d){_CLOCK}", re.ASCII)
_MONTH_DAY = re.compile(rf"{_MONTH} (\d\d?),? (\d{{4}}){_CLOCK}", re.ASCII)
_WEEKDAY_FIRST = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun),? ")
_RELATIVE = re.compile(r"[今昨前]天|刚刚|[秒钟时天周月年]前|\bago\b|today|yesterday|now")
_NO_YEAR = re.compile(r"\d\d?[月/-]\d\d?日?(?: .*)?")
_NUMBER = re.compile(r"\d+(?:\.\d+)?", re.ASCII)


class AmbiguousDateError(ValueError):
    """The day and the month could be either way round."""


@lru_cache(maxsize=32)
def _zone(name: str) -> tzinfo:
    offset = re.fullmatch(_OFFSET, name.lower())
    return _fixed_zone(offset) if offset else ZoneInfo(name)


def zone_named(name: Any) -> tzinfo:
    try:
        return _zone(name)
    except (AttributeError, KeyError, OSError, TypeError, ValueError):
        raise ValueError("a zone such as Asia/Shanghai, UTC or +08:00") from None


def _fixed_zone(parts: re.Match[str]) -> tzinfo:
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return timezone(-offset if parts["sign"] == "-" else offset)


def read_time(value: Any, order: DateOrder | None = None) -> datetime:
    """The time as written, with a zone only if it gave one. Raises ValueError with the cause."""
    try:
        moment = _read_text(value, order) if isinstance(value, str) else _read_object(value)
    except OverflowError:
        raise ValueError(f"time {value!r:.40} is out of range") from None
    if moment.year not in _YEARS:
        raise ValueError(f"time {value!r:.40} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    return moment


def _read_object(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, Real) and not isinstance(value, bool):
        return _read_number(float(value))
    if type(value).__name__ == "datetime64":
        return _read_object(value.astype("datetime64[us]").item())
    raise ValueError(f"time is a {type(value).__name__}, not a date, a number or text")


def _read_number(number: float) -> datetime:
    """Each way to count time has a range of its own for the years that posts come from."""
    if 1900_01_01 <= number <= 2199_12_31 or 1900_01_01e6 <= number <= 2199_12_31e6:
        digits = f"{number:.0f}"
        return _read_text(f"{digits[:8]}T{digits[8:] or '00'}", None)
    if 30_000 <= number < 70_000:
        spreadsheet_epoch = datetime(1899, 12, 30)
        return spreadsheet_epoch + timedelta(seconds=round(number * 86400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 7e9:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(f"time {number:g} is neither a whole date nor a plausible count of seconds since 1970")


def _read_text(written: str, order: DateOrder | None) -> datetime:
    text = written.strip()
    if len(text) > _LONGEST:
        raise ValueError(f"time {text[:20]!r}... is too long to be a time")
    if text[4:5] != "-" and _NUMBER.fullmatch(text):
        return _read_number(float(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from unicodedata import normalize

        text = " ".join(normalize("NFKC", text).lower().split())
    try:
        moment = _read_layout(text, order)
    except AmbiguousDateError:
        raise AmbiguousDateError(
            f"time {written!r} could have its day or its month first; "
            "write it as YYYY-MM-DD, or give the date order (--date-order dmy or mdy)"
        ) from None
    except ValueError as error:
        raise ValueError(f"time {written!r} is not a real time: {error}") from None
    if moment:
        return moment
    if _RELATIVE.search(text):
        raise ValueError(f"time {written!r} is relative to when it was collected, which is unknown")
    raise ValueError(f"time {written!r} " + ("has no year" if _NO_YEAR.fullmatch(text) else "is not a date"))


def _read_layout(text: str, order: DateOrder | None) -> datetime | None:
    if parts := _YEAR_FIRST.fullmatch(text):
        return _at(parts, parts[1], int(parts[2]), int(parts[3]))
    if parts := _YEAR_LAST.fullmatch(text):
        first, second = int(parts[1]), int(parts[2])
        order = order or date_order(text)
        if order is None and first != second:
            raise AmbiguousDateError
        return _at(parts, parts[3], *((second, first) if order == "dmy" else (first, second)))
    if parts := _DAY_MONTH.fullmatch(text):
        return _at(parts, parts[3], _MONTHS.index(parts[2]) + 1, int(parts[1]))
    if parts := _MONTH_DAY.fullmatch(text):
        return _at(parts, parts[3], _MONTHS.index(parts[1]) + 1, int(parts[2]))
    if _WEEKDAY_FIRST.match(text):
        # Twitter's and Weibo's classic layout is a mail header's, with the year last.
        words = text.split()
        if len(words) == 6 and words[1] in _MONTHS:
            text = " ".join(words[place] for place in (2, 1, 5, 3, 4))
        return parsedate_to_datetime(text)
    return None


def date_order(text: str) -> DateOrder | None:
    """The order that a date such as 25/03/2021 proves, if it proves one."""
    parts = _YEAR_LAST.fullmatch(text.strip().lower()[:_LONGEST])
    if parts and (int(parts[1]) > 12) != (int(parts[2]) > 12):
        return "dmy" if int(parts[1]) > 12 else "mdy"
    return None


def _at(parts: re.Match[str], year: str, month: int, day: int) -> datetime:
    hour, half = int(parts["hour"] or 0), parts["half"] or parts["meridiem"]
    if half and hour <= 12 and half != "中午":
        hour = hour % 12 + 12 * (half in ("pm", "下午", "晚上"))
    zone = _fixed_zone(parts) if parts["sign"] else UTC if parts["zone"] else None
    full_year = int(year) + 2000 * (len(year) == 2)
    return datetime(full_year, month, day, hour, int(parts["minute"] or 0), int(parts["second"] or 0), tzinfo=zone)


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
    return (date.fromisoformat(day) - _EPOCH.date()).days
