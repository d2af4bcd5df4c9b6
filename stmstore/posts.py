"""A post as callers give it, and as the store keeps it once it has been checked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from hashlib import blake2b
from numbers import Integral, Real
from secrets import token_hex
from time import time_ns
from typing import Any, NamedTuple

import orjson

from .times import place_in_time, read_time

LONGEST_TEXT = 100_000
LONGEST_ID = 512
MOST_LIST_ITEMS = 10_000
_MOST_REPORTED = 1000

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d{2}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LIST_SEPARATOR = re.compile("[,，;；、|]")
_TWO_TO_THE_53 = 2**53
_NEVER_MISSING = frozenset({datetime, int, list})


@dataclass(slots=True)
class Post:
    """Only `text` is needed, or `tokens` for a post that is already split into its keywords."""

    text: str = ""
    id: str | int | None = None
    user: str | int | None = None
    user_name: str | None = None
    time: datetime | date | str | float | None = None
    reply_to_user: str | int | None = None
    hashtags: Sequence[str] | None = None
    mentions: Sequence[str] | None = None
    tokens: Sequence[str] | None = None
    place: str | None = field(default=None, compare=False, repr=False)
    """Where the post came from, for messages."""


class Rejection(NamedTuple):
    place: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


@dataclass
class IngestReport:
    """`rejections` and `conflicts` list the first 1,000 of their kind."""

    accepted: int = 0
    duplicates: int = 0
    rejected: int = 0
    failed: int = 0
    """Accepted posts that could not be labelled and were set aside."""
    rejections: list[Rejection] = field(default_factory=list)
    conflicts: list[Rejection] = field(default_factory=list)
    """Duplicates whose text differs from the stored post's."""

    def reject(self, rejection: Rejection) -> None:
        self.rejected += 1
        if len(self.rejections) < _MOST_REPORTED:
            self.rejections.append(rejection)

    def conflict(self, place: str, post_id: str) -> None:
        if len(self.conflicts) < _MOST_REPORTED:
            self.conflicts.append(Rejection(place, f"id {post_id} already has another text; the first stands"))


class Checked(NamedTuple):
    """A row ready to store. Empty text stands for what is missing."""

    post_id: str
    user_id: str
    posted_at: str
    day: str
    text: str
    extra: str
    """The rarer fields, as a JSON object."""
    user_name: str
    place: str


def is_missing(value: Any) -> bool:
    """None, blank text, and the NaN, NaT and NA of data frames."""
    if isinstance(value, str):
        return not value or value.isspace()
    if type(value) in _NEVER_MISSING:
        return False
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, Real) and value != value or type(value).__name__ == "datetime64" and str(value) == "NaT"


def storable(text: str) -> str:
    """SQLite cannot hold half an emoji, and its text functions stop at a NUL."""
    try:
        if b"\0" not in text.encode():
            return text
    except UnicodeEncodeError:
        pass
    return _UNSTORABLE.sub("", text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore"))


def read_text(value: Any) -> str:
    if not isinstance(value, str):
        if is_missing(value):
            raise ValueError("the post has no text")
        if not isinstance(value, Real | Decimal) or isinstance(value, bool):
            raise ValueError(f"text is a {type(value).__name__}, not a string")
        value = str(value)
    if len(value) > LONGEST_TEXT:
        raise ValueError(f"text has {len(value):,} characters; the limit is {LONGEST_TEXT:,}")
    return storable(value)


def read_id(value: Any, name: str = "id") -> str:
    """An id as text, or "" if there is none."""
    if type(value) is not str:
        if is_missing(value):
            return ""
        if isinstance(value, float):
            value = (
                int(value)
                if value.is_integer() and abs(value) < _TWO_TO_THE_53
                else f"{value:.6E}"
                if abs(value) >= _TWO_TO_THE_53
                else str(value)
            )
        elif isinstance(value, bool | bytes | Mapping | list | tuple | set):
            raise ValueError(f"{name} is a {type(value).__name__}, not text or a whole number")
        value = str(int(value) if isinstance(value, Integral) else value)
    text: str = value.strip()
    if len(text) > LONGEST_ID:
        raise ValueError(f"{name} has {len(text):,} characters; the limit is {LONGEST_ID}")
    if "+" in text and _ROUNDED.fullmatch(text):
        raise ValueError(f"{name} {text} was rounded by a spreadsheet or a float; export that column as text")
    return text if text.isprintable() else storable(text)


def read_list(value: Any, name: str) -> list[str]:
    if isinstance(value, str):
        value = value.split() if name == "tokens" else _LIST_SEPARATOR.split(value)
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise ValueError(f"{name} is a {type(value).__name__}, not a list of strings")
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    if len(items) > MOST_LIST_ITEMS:
        raise ValueError(f"{name} has {len(items):,} items; the limit is {MOST_LIST_ITEMS:,}")
    read = (read_id(item, f"an item of {name}") for item in items)
    return list(filter(None, (item.lstrip("@") for item in read) if name == "mentions" else read))


def content_id(post: Post) -> str:
    """An id from what the post supplied, so that importing it again adds nothing."""
    try:
        when = "" if is_missing(post.time) else read_time(post.time).isoformat()
    except ValueError:
        when = ""
    text = (
        post.text
        if isinstance(post.text, str) and post.text or post.tokens is None
        else " ".join(map(str, post.tokens))
    )
    supplied = (text, post.user, when, post.reply_to_user)
    joined = "\0".join("" if is_missing(part) else " ".join(str(part).split()) for part in supplied)
    return blake2b(joined.encode("utf-8", "surrogatepass"), digest_size=12).hexdigest()


class Checker:
    """Turns what callers pass into rows, for one call: posts with no time share its moment."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        self._arrival = place_in_time(datetime.now(UTC), zone)
        self._last_time: tuple[Any, tuple[str, str]] = (None, self._arrival)

    def check(self, item: Any, position: int) -> Checked | Rejection:
        if type(item) is Post:
            post = item
        elif isinstance(item, Rejection):
            return item
        else:
            post = _as_post(item)
        place = post.place or f"post {position}"
        try:
            return self._row(post, place)
        except ValueError as error:
            return Rejection(place, str(error))

    def _row(self, post: Post, place: str) -> Checked:
        extra: dict[str, Any] = {}
        if post.reply_to_user is not None and (answered := read_id(post.reply_to_user, "reply_to_user")):
            extra["reply_to_user"] = answered
        if not (post.hashtags is post.mentions is post.tokens is None):
            for name in ("hashtags", "mentions", "tokens"):
                if not is_missing(getattr(post, name)) and (items := read_list(getattr(post, name), name)):
                    extra[name] = items
        text = read_text(" ".join(extra["tokens"]) if "tokens" in extra and is_missing(post.text) else post.text)
        if user_name := "" if post.user_name is None else read_id(post.user_name, "user_name").lstrip("@"):
            extra["user_name"] = user_name
        post_id, when = read_id(post.id), self._when(post.time)
        post_id = post_id or (f"{time_ns():x}{token_hex(5)}" if when is self._arrival else content_id(post))
        user = "" if post.user is None else read_id(post.user, "user")
        packed = orjson.dumps(extra).decode() if extra else ""
        return Checked(post_id, user, when[0], when[1], text, packed, user_name, place)

    def _when(self, time: Any) -> tuple[str, str]:
        if time is self._last_time[0] or type(time) is str and time == self._last_time[0]:
            return self._last_time[1]
        if is_missing(time):
            return self._arrival
        when = place_in_time(read_time(time), self._zone)
        if isinstance(time, (str, datetime)):
            self._last_time = (time, when)
        return when


def _as_post(item: Any) -> Post:
    if isinstance(item, (dict, Mapping)):  # dict first, since the abstract check is slow
        get = item.get
        return Post(
            get("text"), get("id"), get("user"), get("user_name"), get("time"),  # type: ignore[arg-type]
            get("reply_to_user"), get("hashtags"), get("mentions"), get("tokens"),
        )  # fmt: skip
    if isinstance(item, Post):
        return item
    if isinstance(item, list) and all(isinstance(token, str) for token in item):
        return Post(tokens=item)
    return Post(item)
