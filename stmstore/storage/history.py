"""Read labelled posts in time order, as the search for events needs them."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, func, or_, select, tuple_

from ..arrays.bags import Bags
from ..days import LONG_AGO, day_number, day_text
from ..events.timeline import DatedPosts, TimelineConfig
from ..inputs.posts import Dating
from ..limits import MOST_STRAYS, STRAY_GAP_DAYS
from . import clock, meta
from .database import Query, Transaction
from .schema import HAS_LEFT_PENDING, POST_AUTHOR, calendar, event_post, post

_LATE_KEY = "late posts"
# Were such posts taken for the present, all that follow would be late, and raise no alerts.
_MOST_MISDATED_POSTS = 1000

_IS_DATED = or_(post.c.dating <= Dating.ARRIVAL, post.c.dating == Dating.ARCHIVE)
_POSTS = (
    select(
        post.c.seq,
        post.c.day,
        POST_AUTHOR,
        func.coalesce(event_post.c.event, 0),
        post.c.keywords,
    )
    .outerjoin_from(post, event_post, event_post.c.post == post.c.seq)
    .where(HAS_LEFT_PENDING, post.c.words.is_not(None))
)


class LatePosts(NamedTuple):
    """Posts that have not been looked at together with the rest of their days."""

    first_day: int
    last_day: int
    posts: int


def present_day(tx: Transaction) -> int:
    """The latest day with more than a few posts on or after it, or many if they lie far ahead."""
    present, posts, later_day = LONG_AGO, 0, LONG_AGO
    query = select(calendar.c.day, calendar.c.on_clock).where(calendar.c.on_clock > 0)
    with tx.stream(query.order_by(calendar.c.day.desc())) as days:
        for written, on_clock in days:
            day = day_number(written)
            if later_day - day > STRAY_GAP_DAYS:
                present, posts = LONG_AGO, 0
            posts += on_clock
            later_day = day
            if posts > MOST_STRAYS:
                present = max(present, day)
            if posts > _MOST_MISDATED_POSTS:
                break
    return present


def _to_day(day: int) -> ColumnElement[bool]:
    """A day's posts may lie on the next day in UTC."""
    return (post.c.posted_at < day_text(day + 2)) & (post.c.day <= day_text(day))


def count(tx: Transaction, first_day: int, last_day: int, most: int) -> int:
    """About how many posts these days have, up to `most`. It reads only the index."""
    in_span = post.c.posted_at.between(day_text(first_day - 1), day_text(last_day + 2))
    some = select(post.c.seq).where(HAS_LEFT_PENDING, in_span).limit(most).subquery()
    return int(tx.value(select(func.count()).select_from(some)))


def up_to(tx: Transaction, day: int, config: TimelineConfig) -> DatedPosts:
    """All that a timeline needs to go on from about this day."""
    first_day = day - config.baseline_days - config.recent_days
    size = max(count(tx, first_day, day, config.most_posts), config.least_posts)
    counts = _IS_DATED if clock.goes_by_carried_times(tx) else post.c.dating != Dating.FUTURE
    newest_first = _POSTS.where(counts).order_by(post.c.posted_at.desc(), post.c.seq.desc())
    return _read(tx, newest_first.where(_to_day(day)).limit(size), step=-1)


def within(tx: Transaction, late: LatePosts, after: tuple[str, int], limit: int) -> DatedPosts:
    """The next posts of the late ones' days, after a (time, seq)."""
    is_next = (post.c.posted_at >= after[0]) & (tuple_(post.c.posted_at, post.c.seq) > after)
    on_its_days = (post.c.day >= day_text(late.first_day), _to_day(late.last_day))
    query = _POSTS.where(_IS_DATED, is_next, *on_its_days)
    return _read(tx, query.order_by(post.c.posted_at, post.c.seq).limit(limit))


def place_of(tx: Transaction, seq: int) -> tuple[str, int]:
    return tx.value(select(post.c.posted_at).where(post.c.seq == seq)), seq


def _read(tx: Transaction, query: Query, step: int = 1) -> DatedPosts:
    *plain, keywords = query.subquery().c
    arrays = map(func.json_group_array, (*plain, func.json(keywords)))
    (cells,) = tx.rows(select(*arrays))
    seqs, days, authors, events, words = (orjson.loads(cell)[::step] for cell in cells)
    return DatedPosts.of(seqs, days, authors, events, Bags.of(words))


def late_posts(tx: Transaction) -> LatePosts | None:
    saved = meta.get(tx, _LATE_KEY)
    return LatePosts(*saved) if saved else None


def all_posts(tx: Transaction) -> LatePosts | None:
    query = select(func.min(post.c.day), func.max(post.c.day), func.count())
    ((first, last, posts),) = tx.rows(query.where(HAS_LEFT_PENDING, _IS_DATED))
    return LatePosts(day_number(first), day_number(last), posts) if posts else None


def note_late(tx: Transaction, days: Sequence[int]) -> None:
    if days:
        late = late_posts(tx) or LatePosts(days[0], days[0], 0)
        span = (min(late.first_day, *days), max(late.last_day, *days))
        meta.put(tx, _LATE_KEY, (*span, late.posts + len(days)))


def clear_late(tx: Transaction) -> None:
    meta.put(tx, _LATE_KEY, None)
