"""The stream's own date, and which posts count towards it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import (
    ColumnElement,
    Integer,
    bindparam,
    delete,
    exists,
    func,
    or_,
    select,
    update,
)

from ..days import day_number, day_text, real_day
from ..inputs.posts import Checked, Dating
from ..limits import LATE_DAYS, MOST_STRAYS, STRAY_GAP_DAYS, is_enough_for_a_clock
from . import bulk, meta
from .database import Query, Transaction, listed
from .posts import last_seq
from .schema import HAS_LEFT_PENDING, calendar, clock, post

# Somewhere on Earth it is already tomorrow.
_DAYS_AHEAD = 1
_POSTS_PER_STRAY = 200
# An app whose posts mostly lack times on this many days is live: their arrival is their time.
_LIVE_DAYS = 3
_UNTIMED_DAYS_KEY = "untimed days"
# How far a run of blank times may be from the dated rows around it.
_NEIGHBOURING_ROWS = 10

_ALL_POSTS = calendar.c.on_clock + calendar.c.off_clock
_TODAY = select(clock.c.today)
_TOTALS = select(
    func.coalesce(func.sum(calendar.c.on_clock), 0), func.coalesce(func.sum(_ALL_POSTS), 0)
)
_SET_CLOCK = (
    update(clock)
    .where(or_(clock.c.today != bindparam("now"), clock.c.last_day != bindparam("last")))
    .values(today=bindparam("now"), last_day=bindparam("last"))
)


def _latest_days(posts: ColumnElement[int]) -> Query:
    return select(calendar.c.day, posts).where(posts > 0).order_by(calendar.c.day.desc())


_LATEST_ON_CLOCK = _latest_days(calendar.c.on_clock)
_LATEST_OF_ALL = _latest_days(_ALL_POSTS)


def today(tx: Transaction) -> str | None:
    day = tx.value(_TODAY.where(exists().select_from(calendar)))
    return None if day is None else day_text(day)


def datings(tx: Transaction, posts: Sequence[Checked]) -> list[int]:
    """How each arriving post's time stands to the stream's clock."""
    found = [each.dating for each in posts]
    if Dating.CARRIED in found:
        odd_days = _odd_days(tx, {each.day for each in posts})
        if odd_days:
            for index, each in enumerate(posts):
                if each.dating == Dating.CARRIED:
                    found[index] = odd_days.get(each.day, each.dating)
    untimed = found.count(Dating.MISSING)
    if untimed and _arrival_sets_the_clock(tx, untimed):
        found = [int(Dating.ARRIVAL) if dating == Dating.MISSING else dating for dating in found]
    return found


def _odd_days(tx: Transaction, days: set[str]) -> dict[str, int]:
    last = day_text(real_day() + _DAYS_AHEAD)
    odd = {day: int(Dating.FUTURE) for day in days if day > last}
    late = day_text(tx.value(_TODAY) - LATE_DAYS)
    if min(days) < late:
        first = min(_start_of_stream(tx), late)
        odd |= {day: int(Dating.ARCHIVE) for day in days if day < first}
    return odd


def _start_of_stream(tx: Transaction) -> str:
    """The day before which a post belongs to an archive, or "" if there is no stream yet."""
    ((total, _),) = tx.rows(_TOTALS)
    if total <= MOST_STRAYS:
        return ""
    so_far = func.sum(calendar.c.on_clock).over(order_by=calendar.c.day)
    days = select(calendar.c.day, so_far.label("so_far")).subquery()
    # The first hundredth may be old pinned posts, or wrong dates.
    start = tx.value(select(days.c.day).where(days.c.so_far > total // 100).limit(1))
    return day_text(day_number(start) - 1)


def _arrival_sets_the_clock(tx: Transaction, untimed: int) -> bool:
    """Note that posts without times came today, and say whether that is this stream's habit."""
    stored_before = last_seq(tx)
    days = meta.get(tx, _UNTIMED_DAYS_KEY, [])
    if not days or days[-1]["day"] != real_day():
        days = [*days, {"day": real_day(), "after": stored_before, "posts": 0}][-_LIVE_DAYS:]
    earlier_untimed = sum(day["posts"] for day in days)
    days[-1]["posts"] += untimed
    meta.put(tx, _UNTIMED_DAYS_KEY, days)
    return len(days) == _LIVE_DAYS and 2 * earlier_untimed > stored_before - days[0]["after"]


def assume_untimed_days(tx: Transaction) -> None:
    """Let arrival set the clock until the posts that come next show otherwise."""
    day = {"day": real_day(), "after": last_seq(tx), "posts": 1}
    meta.put(tx, _UNTIMED_DAYS_KEY, [day] * _LIVE_DAYS)


def count_posts(tx: Transaction, changes: Mapping[tuple[str, int], int]) -> None:
    """Apply changes in the number of processed posts of each (day, dating), and set the clock."""
    rows = [
        (day, posts, 0) if dating <= Dating.ARRIVAL else (day, 0, posts)
        for (day, dating), posts in changes.items()
        if dating != Dating.ARCHIVE
    ]
    if not rows:
        return
    bulk.add_to_calendar(tx, rows)
    if min(changes.values()) < 0:
        tx.run(delete(calendar).where(calendar.c.on_clock <= 0, calendar.c.off_clock <= 0))
    set_clock(tx)


def set_clock(tx: Transaction) -> int:
    """Returns the stream's day."""
    now = _latest_day(tx)
    tx.run(_SET_CLOCK, now=now, last=max(now, real_day() + _DAYS_AHEAD))
    return now


def goes_by_carried_times(tx: Transaction, more_on_clock: int = 0, more: int = 0) -> bool:
    """Now, or once `more` posts have been counted."""
    ((on_clock, everything),) = tx.rows(_TOTALS)
    return is_enough_for_a_clock(on_clock + more_on_clock, everything + more)


def _latest_day(tx: Transaction) -> int:
    """The latest day, unless a few strays or days yet to come lie far beyond the rest."""
    ((on_clock, everything),) = tx.rows(_TOTALS)
    by_carried_times = is_enough_for_a_clock(on_clock, everything)
    total = on_clock if by_carried_times else everything
    most_strays = min(max(1, total // _POSTS_PER_STRAY), MOST_STRAYS)
    last_real_day = real_day() + _DAYS_AHEAD
    latest = 0
    later_posts = 0
    later_day = None
    with tx.stream(_LATEST_ON_CLOCK if by_carried_times else _LATEST_OF_ALL) as days:
        for written, posts in days:
            day = day_number(written)
            if (
                later_day is None
                or later_day - day > STRAY_GAP_DAYS
                or later_day > last_real_day >= day
            ):
                latest = day
            later_day = day
            later_posts += posts
            could_be_strays = later_posts <= most_strays or day > last_real_day
            if 2 * later_posts >= total or not could_be_strays:
                break
    return latest


def likely_days(tx: Transaction, seqs: Sequence[int]) -> list[int]:
    """The day from which the tags of each post without a time fade.

    A blank among dated rows takes the day of the row before it, and any other the stream's present.
    """
    if not seqs:
        return []
    now = tx.value(_TODAY)
    if not goes_by_carried_times(tx):
        return [now] * len(seqs)
    blank = listed(seqs).subquery()
    seq = blank.c.value.cast(Integer)
    dated = select(post.c.day).where(post.c.dating == Dating.CARRIED)
    before = dated.where(post.c.seq.between(seq - _NEIGHBOURING_ROWS, seq)).order_by(
        post.c.seq.desc()
    )
    after = dated.where(post.c.seq.between(seq, seq + _NEIGHBOURING_ROWS))
    days = dict(tx.rows(select(seq, before.limit(1).scalar_subquery()).where(after.exists())))
    return [day_number(days[each]) if days.get(each) else now for each in seqs]


def latest_labelled(
    tx: Transaction, limit: int, until: str | None
) -> Sequence[tuple[str, int | None, str, str | None]]:
    """(day, topic, keywords, user) of the latest posts up to a day, or to now. Oldest first."""
    day = until or today(tx)
    if day is None:
        return []
    counts = post.c.dating <= (Dating.ARRIVAL if goes_by_carried_times(tx) else Dating.FUTURE)
    if until:
        counts |= post.c.dating == Dating.ARCHIVE
    # A day's posts may lie on the next day in UTC.
    in_time = (post.c.posted_at < day_text(day_number(day) + 2), post.c.day <= day)
    query = select(post.c.day, post.c.topic, post.c.keywords, post.c.user_id).where(
        HAS_LEFT_PENDING, *in_time, counts, post.c.words.is_not(None)
    )
    return tx.rows(query.order_by(post.c.posted_at.desc(), post.c.seq.desc()).limit(limit))[::-1]
