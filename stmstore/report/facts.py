"""Gather what the report shows, in amounts that keep the page small for a store of any size."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from itertools import count
from typing import Any

import orjson

from ..errors import SettingsError
from ..results import Surge, Topic
from ..storage import overview, queries
from ..storage.database import Session

_MOST_TOPICS = 600
_MOST_PERIODS = 140
_USERS = 24
_TYPICAL_POSTS = 5
_TAGS_OVER_TIME = 12
_NEIGHBOURS = 8


def _calendar(first: str, last: str) -> tuple[str, list[str], Callable[[str], int | None]]:
    """The unit of time, the first day of each period, and the period that a day falls in."""
    days = [
        date.fromisoformat(first) + timedelta(n)
        for n in range((date.fromisoformat(last) - date.fromisoformat(first)).days + 1)
    ]
    units: dict[str, Callable[[date], date]] = {
        "day": lambda day: day,
        "week": lambda day: day - timedelta(day.weekday()),
        "month": lambda day: day.replace(day=1),
        "year": lambda day: day.replace(month=1, day=1),
    }
    unit = next((name for name, start in units.items() if len(set(map(start, days))) <= _MOST_PERIODS), "year")
    places = {start: place for place, start in enumerate(sorted(set(map(units[unit], days))))}
    return (
        unit,
        [start.isoformat() for start in places],
        cache(lambda day: places.get(units[unit](date.fromisoformat(day)))),
    )


def gather(session: Session, surges: Sequence[Surge], named: Sequence[str]) -> dict[str, Any]:
    status = queries.status(session, 0)
    today = status.today or date.today().isoformat()
    days = overview.topic_days(session, today)
    unit, periods, period_of = _calendar(days[0][1] if days else today, today)
    trends: defaultdict[int, list[int]] = defaultdict(lambda: [0] * len(periods))
    spans: dict[int, tuple[str, str]] = {}
    for topic, day, posts in days:
        spans[topic] = (spans.get(topic, (day,))[0], day)
        for key in (topic, 0):
            trends[key][period_of(day) or 0] += posts
    topics = sorted(queries.topics(session, retired=True), key=lambda topic: topic.retired)[:_MOST_TOPICS]
    weights = overview.topic_weights(session)
    users = {user: overview.posts_by(session, user) for user in (queries.user_id(session, name) for name in named)}
    for user, posts in users.items():
        if not posts and not overview.tag_days(session, user):
            raise SettingsError(f"the store has no posts by {user}")
    users |= dict(overview.busiest_users(session, _USERS))
    return {
        "posts": status.posts,
        "live": status.topics,
        "retired": status.retired_topics,
        "userCount": overview.user_count(session),
        "first": days[0][1] if days else None,
        "today": status.today,
        "unit": unit,
        "periods": periods,
        "totals": trends[0],
        "topics": [
            {
                **topic._asdict(),
                "weights": orjson.loads(weights[topic.id]),
                "days": spans.get(topic.id),
                "trend": trends[topic.id],
                "posts": _typical(session, topic),
            }
            for topic in topics
        ],
        "rising": [surge._asdict() for surge in surges],
        "users": [_user(session, user, posts, len(periods), period_of) for user, posts in users.items()],
    }


def _typical(session: Session, topic: Topic) -> list[dict[str, Any]]:
    """Sure posts that use the topic's words, leaving out near copies of one another."""
    posts = [(set(orjson.loads(row[3])), row) for row in overview.surest_posts(session, topic.id)]
    posts.sort(key=lambda post: -post[1][4] * (1 + min(len(post[0].intersection(topic.words)), 4)))
    # Each author's best comes before anyone's second best.
    turns: defaultdict[str | None, Iterator[int]] = defaultdict(count)
    posts.sort(key=lambda post: next(turns[post[1][1]]))
    chosen: list[tuple[set[str], Any]] = []
    for words, row in posts:
        if len(chosen) < _TYPICAL_POSTS and all(2 * len(words & other) <= len(words | other) for other, _ in chosen):
            chosen.append((words, row))
    return [{"text": row[0], "user": row[1], "day": row[2]} for _, row in chosen]


def _user(
    session: Session, user: str, posts: int, periods: int, period_of: Callable[[str], int | None]
) -> dict[str, Any]:
    weights: Counter[str] = Counter()
    history: defaultdict[str, list[int]] = defaultdict(lambda: [0] * periods)
    rows = overview.tag_days(session, user)
    for tag, _, weight, _ in rows:
        weights[tag] += weight  # type: ignore[assignment]
    present = [tag for tag, _ in queries.user_tags(session, user, None, 10)]
    shown = list(
        dict.fromkeys(present[: _TAGS_OVER_TIME // 2] + [tag for tag, _ in weights.most_common(_TAGS_OVER_TIME)])
    )
    for tag, day, _, uses in rows:
        if tag in shown[:_TAGS_OVER_TIME] and (period := period_of(day)) is not None:
            history[tag][period] += uses
    return {
        "id": user,
        "name": overview.display_name(session, user),
        "posts": posts,
        "tags": present,
        "history": list(history.items()),
        "neighbours": [
            {"id": other, "name": overview.display_name(session, other), "relations": relations, "weight": weight}
            for other, relations, weight in overview.neighbours(session, user, _NEIGHBOURS)
        ],
    }
