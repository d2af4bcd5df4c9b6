"""When two posts are the same: ids for posts that have none, and the rule for ids that collide."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import Enum, auto
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from .posts import Checked, IdKind, Post
from .times import read_time
from .values import is_missing

LONGER_ID_MARK = "~"

# No two posts share such an id by chance: a long number, a UUID, or a long code that is not padded.
_PLATFORM_ID = re.compile(
    r"[1-9]\d{14,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=(?:\D*\d){3})(?!.*0000\d{0,9}$)[a-z\d]{15,}",
    re.ASCII | re.IGNORECASE,
)


def short_hash(text: str) -> int:
    """A 64-bit hash that fits a SQLite integer."""
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def is_platform_id(post_id: str) -> bool:
    return _PLATFORM_ID.fullmatch(post_id) is not None


def _joined(*parts: object) -> str:
    return "\0".join("" if is_missing(part) else " ".join(str(part).split()) for part in parts)


def content_id(post: Post) -> str:
    """An id from what the post supplied, so that importing it again adds nothing."""
    try:
        when = "" if is_missing(post.time) else read_time(post.time).isoformat()
    except ValueError:
        when = str(post.time)
    text = post.text
    if isinstance(post.tokens, Iterable) and not (isinstance(text, str) and text):
        text = " ".join(map(str, post.tokens))
    author = post.user_name if is_missing(post.user) else post.user
    supplied = _joined(text, author, when, post.reply_to_user)
    return blake2b(supplied.encode("utf-8", "surrogatepass"), digest_size=12).hexdigest()


def numbered(derived_id: str, repeat: int) -> str:
    return derived_id if repeat == 1 else f"{derived_id}-{repeat}"


def content_key(text: str, author: str, instant: str, answered: str, repeat: int) -> int:
    """Like `content_id`, but of the checked fields, so that spellings of one instant agree."""
    return short_hash(_joined(text, author, instant, answered, repeat))


class Fingerprint(NamedTuple):
    """What tells a post from another with its id. None stands for what is not known."""

    text: int | None
    author: int | None
    posted_at: str | None

    @classmethod
    def of(cls, post_id: str, text: str, author: str | None, posted_at: str | None) -> Fingerprint:
        salt = crc32(post_id.encode())
        return cls(
            text=crc32("".join(text.split()).encode(), salt),
            author=crc32(author.encode(), salt) if author else None,
            posted_at=posted_at,
        )


class Holder(NamedTuple):
    """The post that has an id, or had it until it was pruned or forgotten."""

    fingerprint: Fingerprint
    origin: int | None
    time_is_unsure: bool
    """Version 0.1.0 did not record whether a post's time was only that of its arrival."""
    forgotten: bool


class Verdict(Enum):
    DUPLICATE = auto()
    EDIT = auto()
    ANOTHER_POST = auto()


def compare(post: Checked, origin: int | None, holder: Holder) -> Verdict:
    """What `post`, from the file numbered `origin`, is to the holder of its id."""
    if post.id_kind == IdKind.DERIVED:
        from_another_file = None not in (origin, holder.origin) and origin != holder.origin
        return Verdict.ANOTHER_POST if from_another_file else Verdict.DUPLICATE

    held = holder.fingerprint
    given_time = post.posted_at if post.carries_time else None
    given = Fingerprint.of(post.post_id, post.text, post.author, given_time)
    # A column of authors' ids is sometimes taken for the posts'.
    platform_id = is_platform_id(post.post_id) and post.post_id != post.author
    # Each of these is None if either post lacks the field.
    same_author = given.author == held.author if None not in (given.author, held.author) else None
    same_time = _same_time(given.posted_at, held.posted_at, roughly=platform_id)

    if held.text in (None, given.text):
        if platform_id or holder.time_is_unsure:
            return Verdict.DUPLICATE
        # An app may stamp a post anew each time that it sends it.
        another = same_author is False or (same_time is False and post.id_kind == IdKind.ROW)
        return Verdict.ANOTHER_POST if another else Verdict.DUPLICATE

    if platform_id and (same_time or holder.forgotten):
        edited = True
    elif platform_id or post.id_kind == IdKind.OWN:
        edited = same_author is not False and same_time is not False
    else:
        edited = bool(same_time and same_author)
    if not edited:
        return Verdict.ANOTHER_POST
    # An edit is reported with its text, which must not happen to a forgotten post.
    return Verdict.DUPLICATE if holder.forgotten else Verdict.EDIT


def _same_time(first: str | None, second: str | None, *, roughly: bool) -> bool | None:
    """Collectors round a time to the minute or the day, so platforms' posts compare `roughly`."""
    if first is None or second is None:
        return None
    if first == second or not roughly:
        return first == second
    return abs(datetime.fromisoformat(first) - datetime.fromisoformat(second)) < timedelta(days=1)


def longer_id(post: Checked, origin: int | None) -> str:
    """The id for a post whose own is taken. The same post, or an edit of it, gets it again."""
    time = post.posted_at if post.carries_time else ""
    if post.id_kind == IdKind.DERIVED:
        marks = _joined(origin)
    elif post.author and time:
        marks = _joined(post.author, time)
    else:
        marks = _joined(post.author, time, "".join(post.text.split()))
    return f"{post.post_id}{LONGER_ID_MARK}{blake2b(marks.encode(), digest_size=5).hexdigest()}"
