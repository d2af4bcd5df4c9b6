"""Read one field of a post: its text, an id or a list. A bad value raises ValueError."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

LONGEST_TEXT = 100_000
LONGEST_ID = 512
MOST_LIST_ITEMS = 10_000

NULL_WORDS = frozenset({"NULL", "null", "\\N", "NaN", "nan", "None", "N/A", "#N/A", "<NA>"})
"""How databases, pandas and Excel write a missing id into a file."""

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d{2}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LIST_SEPARATOR = re.compile("[,，;；、|]")
_LARGEST_EXACT_FLOAT = 2**53
_NEVER_MISSING = frozenset({datetime, int, list})


def is_missing(value: Any) -> bool:
    """None, blank text, and the NaN, NaT and NA of data frames."""
    if isinstance(value, str):
        return not value or value.isspace()
    if type(value) in _NEVER_MISSING:
        return False
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    if type(value).__name__ == "datetime64":
        return str(value) == "NaT"
    return isinstance(value, Real) and value != value


def storable(text: str) -> str:
    """SQLite cannot hold half an emoji, and its text functions stop at a NUL."""
    try:
        if b"\0" not in text.encode():
            return text
    except UnicodeEncodeError:
        pass
    return _UNSTORABLE.sub("", text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore"))


def read_text(value: Any, name: str = "text") -> str:
    if not isinstance(value, str):
        if is_missing(value):
            raise ValueError("the post has no text")
        if not isinstance(value, Real | Decimal) or isinstance(value, bool):
            raise ValueError(f"{name} is a {type(value).__name__}, not a string")
        value = str(value)
    if len(value) > LONGEST_TEXT:
        raise ValueError(f"{name} has {len(value):,} characters; the limit is {LONGEST_TEXT:,}")
    return storable(value)


def read_id(value: Any, name: str = "id") -> str:
    """An id as text, or "" if there is none."""
    text = _read_word(value, name)
    if "+" in text and _ROUNDED.fullmatch(text):
        raise ValueError(
            f"{name} {text} was rounded by a spreadsheet or a float; export that column as text"
        )
    return text


def _read_word(value: Any, name: str) -> str:
    text: str = value.strip() if type(value) is str else _spell(value, name).strip()
    if len(text) > LONGEST_ID:
        raise ValueError(f"{name} has {len(text):,} characters; the limit is {LONGEST_ID}")
    return text if text.isprintable() else storable(text)


def _spell(value: Any, name: str) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, bool | bytes | Mapping | list | tuple | set):
        raise ValueError(f"{name} is a {type(value).__name__}, not text or a whole number")
    if isinstance(value, float) and abs(value) >= _LARGEST_EXACT_FLOAT:
        return f"{value:.6E}"
    if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return str(value)


def read_list(value: Any, name: str) -> list[str]:
    """A post's `hashtags`, `mentions` or `tokens`."""
    if isinstance(value, str):
        value = value.split() if name == "tokens" else _LIST_SEPARATOR.split(value)
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise ValueError(f"{name} is a {type(value).__name__}, not a list of strings")
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    if len(items) > MOST_LIST_ITEMS:
        raise ValueError(f"{name} has {len(items):,} items; the limit is {MOST_LIST_ITEMS:,}")
    if name == "mentions":
        words = [read_id(item, "an item of mentions").lstrip("@") for item in items]
    else:
        words = [_read_word(item, f"an item of {name}") for item in items]
    return [word for word in words if word]
