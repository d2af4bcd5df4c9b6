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
from ..storage import overview, tags, topics, users
from ..storage.database import Transaction
from ..storage.status import status as store_status

_MOST_TOPICS = 600
_MOST_PERIODS = 140
_USERS = 24
_TYPICAL_POSTS = 5
_TAGS_OVER_TIME = 12
# More of a topic's words than this make a post long, and no more typical.
_TELLING_TOP_WORDS = 4
_NEIGHBOURS = 8


def _calendar(first: str, last: str) -> tuple[str, list[str], Callable[[str], int | None]]:
    """The unit of time, the first day of each period, and the period that a day falls in."""
    first_day = date.fromisoformat(first)
    days = [
        first_day + timedelta(n) for n in range((date.fromisoformat(last) - first_day).days + 1)
    ]
    units: dict[str, Callable[[date], date]] = {
        "day": lambda day: day,
        "week": lambda day: day - timedelta(day.weekday()),
        "month": lambda day: day.replace(day=1),
        "year": lambda day: day.replace(month=1, day=1),
    }
    unit = next(
        (name for name, start in units.items() if len(set(map(start, days))) <= _MOST_PERIODS),
        "year",
    )
    periods = {start: number for number, start in enumerate(sorted(set(map(units[unit], days))))}
    return (
        unit,
        [start.isoformat() for start in periods],
        cache(lambda day: periods.get(units[unit](date.fromisoformat(day)))),
    )


def gather(tx: Transaction, surges: Sequence[Surge], named: Sequence[str]) -> dict[str, Any]:
    status = store_status(tx, 0)
    today = status.today or date.today().isoformat()
    days = overview.topic_days(tx, today)
    unit, periods, period_of = _calendar(days[0][1] if days else today, today)
    trends: defaultdict[int, list[int]] = defaultdict(lambda: [0] * len(periods))
    spans: dict[int, tuple[str, str]] = {}
    for topic, day, posts in days:
        spans[topic] = (spans.get(topic, (day,))[0], day)
        for key in (topic, 0):
            trends[key][period_of(day) or 0] += posts
    live_first = sorted(topics.described(tx, retired=True), key=lambda topic: topic.retired)
    weights = overview.topic_weights(tx)
    shown_users = {}
    for name in named:
        user = users.id_of(tx, name)
        if not users.has_posts(tx, user):
            raise SettingsError(f"the store has no posts by {user}")
        shown_users[user] = overview.posts_by(tx, user)
    shown_users |= dict(overview.busiest_users(tx, _USERS))
    return {
        "posts": status.posts,
        "live": status.topics,
        "retired": status.retired_topics,
        "userCount": overview.user_count(tx),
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
                "posts": _typical(tx, topic),
            }
            for topic in live_first[:_MOST_TOPICS]
        ],
        "rising": [surge._asdict() for surge in surges],
        "users": [
            _user(tx, user, posts, len(periods), period_of) for user, posts in shown_users.items()
        ],
    }


def _typical(tx: Transaction, topic: Topic) -> list[dict[str, Any]]:
    """Sure posts that use the topic's words, leaving out near copies of one another."""
    posts = [(set(orjson.loads(row.keywords)), row) for row in overview.surest_posts(tx, topic.id)]

    def fit(words: set[str], row: Any) -> float:
        shared = min(len(words.intersection(topic.words)), _TELLING_TOP_WORDS)
        return float(row.probability * (1 + shared))

    posts.sort(key=lambda post: -fit(*post))
    # Each author's best comes before anyone's second best.
    turns: defaultdict[str | None, Iterator[int]] = defaultdict(count)
    posts.sort(key=lambda post: next(turns[post[1].user_id]))
    chosen: list[tuple[set[str], Any]] = []
    for words, row in posts:
        is_new = all(2 * len(words & other) <= len(words | other) for other, _ in chosen)
        if is_new and len(chosen) < _TYPICAL_POSTS:
            chosen.append((words, row))
    return [{"text": row.text, "user": row.user_id, "day": row.day} for _, row in chosen]


def _user(
    tx: Transaction, user: str, posts: int, periods: int, period_of: Callable[[str], int | None]
) -> dict[str, Any]:
    weights: Counter[str] = Counter()
    history: defaultdict[str, list[int]] = defaultdict(lambda: [0] * periods)
    rows = tags.history(tx, user)
    for row in rows:
        weights[row.tag] += row.weight
    present = [tag for tag, _ in tags.present_tags(tx, user, 10)]
    shown = list(
        dict.fromkeys(
            present[: _TAGS_OVER_TIME // 2]
            + [tag for tag, _ in weights.most_common(_TAGS_OVER_TIME)]
        )
    )
    for day, tag, _, _, uses in rows:
        if tag in shown[:_TAGS_OVER_TIME] and (period := period_of(day)) is not None:
            history[tag][period] += uses
    return {
        "id": user,
        "name": overview.display_name(tx, user),
        "posts": posts,
        "tags": present,
        "history": list(history.items()),
        "neighbours": [
            {
                "id": other,
                "name": overview.display_name(tx, other),
                "relations": relations,
                "weight": weight,
            }
            for other, relations, weight in overview.neighbours(tx, user, _NEIGHBOURS)
        ],
    }
