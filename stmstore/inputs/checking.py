"""Turn whatever callers pass into posts, and check those into rows that a store can keep."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from secrets import token_hex
from time import time_ns
from typing import Any

import orjson

from ..days import place_in_time
from ..errors import InputError
from ..limits import MOST_CHARACTERS
from . import identity
from .file_names import SUFFIXES
from .occurrences import Occurrences
from .posts import Checked, Dating, IdKind, IngestReport, Post, RejectedRecord, Rejection
from .times import read_time
from .values import NULL_WORDS, is_missing, read_id, read_list, read_text

_CHUNK = 20_000
_FIELDS = tuple(field.name for field in fields(Post) if field.compare)
_FIELD_SET = frozenset(_FIELDS)
_ENDINGS = "|".join(map(re.escape, [*SUFFIXES, ".gz"]))
_FILE_NAME = re.compile(rf"(?!.*://).{{1,500}}(?:{_ENDINGS})", re.IGNORECASE)
# Looking up an enum's member is slow enough to show, once for each post.
_CARRIED, _MISSING = int(Dating.CARRIED), int(Dating.MISSING)
_OWN, _ROW, _DERIVED = int(IdKind.OWN), int(IdKind.ROW), int(IdKind.DERIVED)


def as_items(posts: Any) -> Iterable[Any]:
    """What `ingest` and `submit` take: posts, one post alone, a file's path, or a data frame."""
    if isinstance(posts, list):
        return posts
    if isinstance(posts, str) and _FILE_NAME.fullmatch(posts):
        raise InputError(
            f"{posts!r} looks like a file name; pass read_posts(name), or a list if it is a post"
        )
    if isinstance(posts, str | Post | Mapping):
        return [posts]
    if isinstance(posts, os.PathLike) or (hasattr(posts, "columns") and hasattr(posts, "shape")):
        from .readers import read_posts

        return read_posts(posts)
    if isinstance(posts, bytes) or not isinstance(posts, Iterable):
        raise InputError(
            f"expected posts, a data frame or a path, and got a {type(posts).__name__}"
        )
    return posts


def to_posts(items: Iterable[Any], *, read_times: bool = True) -> Iterator[Post | Rejection]:
    """One post for each item. A dict with a key such as `user_id` is read as a file's row is."""
    rows = None
    for position, item in enumerate(items, 1):
        if type(item) is Post:
            yield item
        elif not isinstance(item, (dict, Mapping)):  # dict first, since the abstract check is slow
            yield _from_other(item)
        elif _FIELD_SET.issuperset(item) and "text" in item:
            yield Post(**item)
        elif not _has_other_names(tuple(item)):
            yield Post(**{name: item.get(name) for name in _FIELDS})  # type: ignore[arg-type]
        else:
            from .readers.records import RowReader

            rows = rows or RowReader("posts", {}, read_times=read_times)
            yield rows.read(position, dict(item))


def _from_other(item: Any) -> Post | Rejection:
    if isinstance(item, Post | Rejection):
        return item
    if isinstance(item, list) and all(isinstance(token, str) for token in item):
        return Post(tokens=item)
    return Post(item)


@lru_cache(maxsize=256)
def _has_other_names(keys: tuple[Any, ...]) -> bool:
    from .readers.layouts import ordinary_names, plain_name

    spare = {plain_name(key) for key in keys if key not in _FIELD_SET}
    absent = [field for field in _FIELDS if field not in keys]
    return any(not spare.isdisjoint(ordinary_names(field)) for field in absent)


def checked_chunks(
    posts: Any, zone: tzinfo | None, report: IngestReport
) -> Iterator[list[Checked]]:
    """Good posts in chunks of bounded size. If the input fails, those read so far come first."""
    check = Checker(zone).check
    chunk: list[Checked] = []
    characters = 0
    try:
        for position, post in enumerate(to_posts(as_items(posts)), 1):
            row = check(post, position)
            if isinstance(row, Rejection):
                report.reject(row)
                continue
            chunk.append(row)
            characters += len(row.text)
            if len(chunk) >= _CHUNK or characters >= MOST_CHARACTERS:
                yield chunk
                chunk = []
                characters = 0
    except Exception:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def checked_rows(posts: Any, zone: tzinfo | None, report: IngestReport) -> list[Checked]:
    return [row for chunk in checked_chunks(posts, zone, report) for row in chunk]


def checked_for_inference(items: Iterable[Any]) -> list[Checked]:
    """One row for each item. Only what can inform a label is read, and no text is an empty one."""
    rows = []
    items = (Post(tokens=item) if isinstance(item, list | tuple) else item for item in items)
    for position, post in enumerate(to_posts(items, read_times=False), 1):
        try:
            if isinstance(post, Rejection):
                raise ValueError(post.reason)
            extra = _rare_fields(post)
            text = "" if is_missing(post.text) else read_text(post.text)
            user = read_id(post.user, "user")
        except ValueError as error:
            raise InputError(f"text {position}: {error}") from None
        packed = orjson.dumps(extra).decode() if extra else ""
        rows.append(Checked("", user, "", "1970-01-01", text, packed, "", ""))
    return rows


def _rare_fields(post: Post) -> dict[str, Any]:
    extra: dict[str, Any] = {}
    if post.reply_to_user is not None and (other := read_id(post.reply_to_user, "reply_to_user")):
        extra["reply_to_user"] = other
    if not (post.hashtags is post.mentions is post.tokens is None):
        for name in ("hashtags", "mentions", "tokens"):
            given = getattr(post, name)
            if not is_missing(given) and (items := read_list(given, name)):
                extra[name] = items
    if post.user_name is not None and (name := read_id(post.user_name, "user_name").lstrip("@")):
        extra["user_name"] = name
    if post.quoted is not None and not is_missing(post.quoted):
        extra["quoted"] = read_text(post.quoted, "quoted text")
    return extra


class Checker:
    """Checks the posts of one call. Those with no time share its moment."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        self._arrival = (*place_in_time(datetime.now(UTC), zone), 0)
        self._last_time: Any = None
        self._last_placed = self._arrival
        self._occurrences = Occurrences()

    def check(self, post: Post | Rejection, position: int) -> Checked | Rejection:
        if isinstance(post, Rejection):
            return post
        place = post.place or f"post {position}"
        try:
            return self._row(post, place)
        except ValueError as error:
            return RejectedRecord.of(place, str(error), post, post.id, post.user or post.user_name)

    def _row(self, post: Post, place: str) -> Checked:
        extra = _rare_fields(post)
        only_tokens = "tokens" in extra and is_missing(post.text)
        text = read_text(" ".join(extra["tokens"]) if only_tokens else post.text)
        post_id = read_id(post.id)
        placed = self._place_in_time(post.time)
        user = "" if post.user is None else read_id(post.user, "user")
        row = Checked(
            post_id,
            user,
            placed[0],
            placed[1],
            text,
            orjson.dumps(extra).decode() if extra else "",
            extra.get("user_name", ""),
            place,
            _MISSING if placed is self._arrival else _CARRIED,
            _OWN if post.origin is None else _ROW,
        )
        if post_id and not post.repeat and post_id not in NULL_WORDS:
            return row
        return self._with_derived_id(row, post, placed[2], extra.get("reply_to_user", ""))

    def _with_derived_id(
        self, row: Checked, post: Post, microsecond: int, answered: str
    ) -> Checked:
        post_id, repeat = row.post_id, post.repeat
        if not (post_id and repeat):
            if not row.carries_time:
                return row._replace(post_id=f"{time_ns():x}{token_hex(5)}")
            first = identity.content_id(post)
            repeat = self._occurrences.count(first) + 1
            post_id = identity.numbered(first, repeat)
        if not row.carries_time:
            return row._replace(id_kind=_DERIVED, origin=post.origin or ())
        instant = f"{row.posted_at}{microsecond or ''}"
        key = identity.content_key(row.text, row.author, instant, answered, repeat)
        return row._replace(post_id=post_id, id_kind=_DERIVED, content_key=key)

    def _place_in_time(self, time: Any) -> tuple[str, str, int]:
        """`posted_at`, `day` and the microsecond. Neighbouring posts often share a time."""
        if time is self._last_time or (type(time) is str and time == self._last_time):
            return self._last_placed
        if is_missing(time):
            return self._arrival
        moment = read_time(time, home=self._zone)
        placed = (*place_in_time(moment, self._zone), moment.microsecond)
        if isinstance(time, (str, datetime)):
            self._last_time = time
            self._last_placed = placed
        return placed
