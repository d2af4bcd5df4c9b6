"""The stream's own date, and which posts count towards it."""

from collections.abc import Mapping, Sequence

from ..posts import Checked, Dating
from ..times import LATE_DAYS, day_number, day_text, is_enough_for_a_clock, real_day
from . import arrivals
from .database import Session, to_json

# Somewhere on Earth it is already tomorrow.
_DAYS_AHEAD = 1
# A few posts this far past the rest are strays, and not the stream's present.
_STRAY_GAP_DAYS = 30
_MOST_STRAYS = 20
_POSTS_PER_STRAY = 200
# An app whose posts mostly lack times on this many days is live: their arrival is their time.
_LIVE_DAYS = 3
_UNTIMED_DAYS_KEY = "untimed days"
# How far a run of blank times may be from the dated rows around it.
_NEIGHBOURING_ROWS = 10


def datings(session: Session, posts: Sequence[Checked]) -> list[int]:
    """How each arriving post's time stands to the stream's clock."""
    found = [post.dating for post in posts]
    days = {post.day for post in posts if post.dating == Dating.CARRIED}
    odd_days = {}
    if days:
        last = day_text(real_day() + _DAYS_AHEAD)
        first = _start_of_stream(session, min(days))
        odd_days = {day: int(Dating.FUTURE) for day in days if day > last}
        odd_days |= {day: int(Dating.ARCHIVE) for day in days if day < first}
    if odd_days:
        for index, post in enumerate(posts):
            if post.dating == Dating.CARRIED:
                found[index] = odd_days.get(post.day, post.dating)
    untimed = found.count(Dating.MISSING)
    if untimed and _arrival_sets_the_clock(session, untimed):
        found = [int(Dating.ARRIVAL) if dating == Dating.MISSING else dating for dating in found]
    return found


def _start_of_stream(session: Session, earliest_arriving: str) -> str:
    """The day before which a post belongs to an archive, or "" if none that arrives does."""
    late = day_text(session.value("SELECT today FROM clock") - LATE_DAYS)
    if earliest_arriving >= late:
        return ""
    total = session.value("SELECT sum(on_clock) FROM calendar") or 0
    if total <= _MOST_STRAYS:
        return ""
    # The first hundredth may be old pinned posts, or wrong dates.
    start = session.value(
        "SELECT day FROM (SELECT day, sum(on_clock) OVER (ORDER BY day) AS so_far FROM calendar) "
        "WHERE so_far > ? LIMIT 1",
        total // 100,
    )
    return min(day_text(day_number(start) - 1), late)


def _arrival_sets_the_clock(session: Session, untimed: int) -> bool:
    """Note that posts without times have come today, and say whether that is this stream's habit."""
    stored_before = arrivals.horizon(session)
    days = session.get(_UNTIMED_DAYS_KEY, [])
    if not days or days[-1]["day"] != real_day():
        days = [*days, {"day": real_day(), "after": stored_before, "posts": 0}][-_LIVE_DAYS:]
    earlier_untimed = sum(day["posts"] for day in days)
    days[-1]["posts"] += untimed
    session.put(_UNTIMED_DAYS_KEY, days)
    return len(days) == _LIVE_DAYS and 2 * earlier_untimed > stored_before - days[0]["after"]


def count_posts(session: Session, changes: Mapping[tuple[str, int], int]) -> None:
    """Apply changes in the number of processed posts of each (day, dating), and set the clock."""
    rows = [
        (day, posts, 0) if dating <= Dating.ARRIVAL else (day, 0, posts)
        for (day, dating), posts in changes.items()
        if dating != Dating.ARCHIVE
    ]
    session.run_on(
        "INSERT INTO calendar (day, on_clock, off_clock) {rows} ON CONFLICT DO UPDATE SET "
        "on_clock = max(on_clock + excluded.on_clock, 0), off_clock = max(off_clock + excluded.off_clock, 0)",
        rows,
    )
    if min(changes.values(), default=0) < 0:
        session.run("DELETE FROM calendar WHERE on_clock <= 0 AND off_clock <= 0")
    if rows:
        today = _latest_day(session)
        horizon = max(today, real_day() + _DAYS_AHEAD)
        sql = "UPDATE clock SET today = ?1, horizon = ?2 WHERE (today, horizon) != (?1, ?2)"
        session.run(sql, today, horizon)


def goes_by_carried_times(session: Session) -> tuple[bool, int]:
    """Whether enough posts are on the clock to keep it, and how many posts keep it."""
    sql = "SELECT coalesce(sum(on_clock), 0), coalesce(sum(on_clock + off_clock), 0) FROM calendar"
    ((on_clock, everything),) = session.rows(sql)
    return (True, on_clock) if is_enough_for_a_clock(on_clock, everything) else (False, everything)


def _latest_day(session: Session) -> int:
    """The latest day, unless a few strays or days yet to come lie far beyond the rest."""
    by_carried_times, total = goes_by_carried_times(session)
    counted = "on_clock" if by_carried_times else "on_clock + off_clock"
    most_strays = min(max(1, total // _POSTS_PER_STRAY), _MOST_STRAYS)
    last_real_day = real_day() + _DAYS_AHEAD
    today = 0
    later_posts = 0
    later_day = None
    sql = f"SELECT day, {counted} FROM calendar WHERE {counted} > 0 ORDER BY day DESC"
    with session.connection.exec_driver_sql(sql) as days:
        for written, posts in days:
            day = day_number(written)
            if later_day is None or later_day - day > _STRAY_GAP_DAYS or later_day > last_real_day >= day:
                today = day
            later_day = day
            later_posts += posts
            could_be_strays = later_posts <= most_strays or day > last_real_day
            if 2 * later_posts >= total or not could_be_strays:
                break
    return today


def today(session: Session) -> str | None:
    day = session.value("SELECT today FROM clock WHERE EXISTS (SELECT 1 FROM calendar)")
    return None if day is None else day_text(day)


def likely_days(session: Session, seqs: Sequence[int]) -> list[int]:
    """The day from which the tags of each post without a time fade.

    A blank among dated rows takes the day of the row before it, and any other the stream's present.
    """
    if not seqs:
        return []
    now = session.value("SELECT today FROM clock")
    if not goes_by_carried_times(session)[0]:
        return [now] * len(seqs)
    dated = f"FROM post WHERE dating = {Dating.CARRIED:d} AND seq BETWEEN"
    rows = session.rows(
        f"SELECT (SELECT day {dated} value - ?2 AND value ORDER BY seq DESC LIMIT 1), "
        f"EXISTS (SELECT 1 {dated} value AND value + ?2) FROM json_each(?1)",
        to_json(seqs),
        _NEIGHBOURING_ROWS,
    )
    return [day_number(before) if before and any_after else now for before, any_after in rows]
