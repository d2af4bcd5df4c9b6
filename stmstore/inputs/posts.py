"""A post as callers give it, as the store keeps it once it is checked, and what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from enum import IntEnum
from json import dumps
from typing import Any, ClassVar, NamedTuple

from .values import read_id, storable

# Room for the longest text that a store takes, twice over.
_LONGEST_RECORD = 200_000

Origin = tuple[int, ...]
"""What a file is known by: a hash of its path (or 0), then of its first row, its first two, ..."""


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
    quoted: str | None = field(default=None, kw_only=True)
    """The text of the post that this one reposts or quotes."""
    origin: Origin | None = field(default=None, compare=False, repr=False, kw_only=True)
    """Set by the readers. It marks a row of a file or table, whose id may be only a row number."""
    repeat: int = field(default=0, compare=False, repr=False, kw_only=True)
    """If a reader derived the id: the post's place among the identical rows, from 1."""


class Rejection(NamedTuple):
    place: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class RejectedRecord(Rejection):
    """A rejection with what was rejected, and whose it is, so that `forget` can find it."""

    record: str
    post_id: str | None
    user_id: str | None

    @classmethod
    def of(
        cls, place: str, reason: str, record: Any, post_id: Any = None, user: Any = None
    ) -> RejectedRecord:
        rejection = cls(place, reason)
        rejection.record = storable(_as_text(record)[:_LONGEST_RECORD])
        rejection.post_id = _id_if_sound(post_id)
        rejection.user_id = _id_if_sound(user)
        return rejection


def _as_text(record: Any) -> str:
    if isinstance(record, str):
        # Bytes that did not decode are kept as \udcXX.
        return record.encode(errors="backslashreplace").decode()
    if isinstance(record, Post):
        given = {part.name: getattr(record, part.name) for part in fields(Post) if part.compare}
        record = {name: value for name, value in given.items() if value is not None}
    try:
        plain = dict(record) if isinstance(record, Mapping) else record
        return dumps(plain, ensure_ascii=False, default=str)
    except TypeError, ValueError, RecursionError:
        return f"a {type(record).__name__} that JSON cannot hold"


def _id_if_sound(value: Any) -> str | None:
    try:
        return read_id(value) or None
    except ValueError:
        return None


@dataclass
class IngestReport:
    """Each post counts once, in `accepted`, `duplicates`, `edits` or `rejected`."""

    most_listed: ClassVar[float] = 1000

    accepted: int = 0
    duplicates: int = 0
    rejected: int = 0
    failed: int = 0
    """Accepted posts that could not be labelled and were set aside."""
    rejections: list[Rejection] = field(default_factory=list)
    """The first 1,000 rejected posts."""
    conflicts: list[Rejection] = field(default_factory=list)
    """The first 1,000 edits."""
    edits: int = 0
    """Posts that the store already has with another text. The first text stands."""
    renamed: int = 0
    """Accepted posts whose id another post had taken. They are kept under a longer one."""

    def reject(self, rejection: Rejection) -> None:
        self.rejected += 1
        if len(self.rejections) < self.most_listed:
            self.rejections.append(rejection)

    def note_edit(self, post: Checked) -> None:
        self.edits += 1
        if len(self.conflicts) < self.most_listed:
            reason = f"id {post.post_id} already has another text; the first stands"
            edit = RejectedRecord.of(
                post.place, reason, post.as_record(), post.post_id, post.author
            )
            self.conflicts.append(edit)


class FullReport(IngestReport):
    """For `follow` and the inbox, which have no caller to tell and so keep every rejection."""

    most_listed = float("inf")


class Dating(IntEnum):
    """Where a post's time came from. Up to `ARRIVAL`, it moves the stream's clock."""

    UNRECORDED = 0
    """The post was stored by version 0.1.0."""
    CARRIED = 1
    ARRIVAL = 2
    """It had no time, in a stream whose posts have had none for days."""
    MISSING = 3
    FUTURE = 4
    ARCHIVE = 5
    """It is older than the stream that the store already had."""


class IdKind(IntEnum):
    OWN = 0
    """The app chose the id, or the post is always new."""
    ROW = 1
    """A file or table gave it, and another may give it to a different post."""
    DERIVED = 2
    """It is made from the post's fields."""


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
    dating: int = Dating.UNRECORDED
    id_kind: int = IdKind.OWN
    content_key: int = 0
    """For a derived id with a time: a hash that every spelling of that time shares."""
    origin: Sequence[int] = ()
    """For a derived id with no time: the file's `Origin`."""

    @property
    def author(self) -> str:
        return self.user_id or self.user_name

    @property
    def carries_time(self) -> bool:
        return self.dating not in (Dating.MISSING, Dating.ARRIVAL)

    def as_record(self) -> dict[str, Any]:
        time = self.posted_at if self.carries_time else None
        return {"id": self.post_id, "user": self.author or None, "time": time, "text": self.text}
