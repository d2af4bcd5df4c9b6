"""What is surging: the stream's latest posts against those before them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from math import log
from typing import NamedTuple

import orjson

from ..days import day_number, day_text
from ..limits import CROWD
from ..results import Results, Surge

Seen = tuple[str, int | None, str, str | None]
"""A post's day, topic, keywords as JSON, and author."""

# Fewer than `least_posts`, so that one account alone makes no topic rise.
_MOST_POSTS_OF_A_VOICE = 4


class TrendConfig(NamedTuple):
    sample_posts: int = 20_000
    """The latest posts that are compared: enough for a usual rate, and quick to read."""
    least_recent_posts: int = 100
    """On a quiet day, this many of the latest posts count as recent."""
    least_posts: int = 5
    """Fewer make no surge, whatever their score."""
    least_rise: float = 2
    """Times the expected posts. A large topic's small rise is sure, but no news."""
    least_score: float = 8
    """A Poisson log-likelihood ratio that chance rarely passes, even among thousands of words."""


def rising(
    posts: Sequence[Seen],
    names: Mapping[int, str],
    period: tuple[str | None, int],
    limit: int,
    config: TrendConfig,
) -> Results[Surge]:
    """`posts` come oldest first. Recent ones are at most a quarter of them.

    `period` is the last day, or None for that of the last post, and how many days are recent.
    """
    surges: Results[Surge] = Results(Surge._fields)
    if len(posts) < 4 * config.least_posts:
        return surges
    last_day, days = period
    since = day_text(day_number(last_day or posts[-1][0]) - days)
    in_period = sum(1 for day, *_ in posts if day > since)
    if not in_period:
        return surges
    count = min(max(in_period, config.least_recent_posts), len(posts) // 4)
    before, recent = posts[:-count], posts[-count:]
    ratio = len(recent) / len(before)

    stretch = count if _authors(posts) >= CROWD else None
    topics = _surging(_topics(recent, stretch), _topics(before, stretch), ratio, config)
    for topic, *figures in topics[:limit]:
        authors = _authors(post for post in recent if post[1] == topic)
        surges.append(Surge._make(("topic", names.get(topic, ""), topic, *figures, authors)))

    words = _surging(_words(recent, stretch), _words(before, stretch), ratio, config)
    for word, *figures in words[:limit]:
        quoted = orjson.dumps(word).decode()
        its_posts = [post for post in recent if quoted in post[2]]
        its_topics = Counter(_topics(its_posts, None))
        topic_id = max(its_topics, key=its_topics.__getitem__, default=None)
        surges.append(Surge._make(("word", word, topic_id, *figures, _authors(its_posts))))
    return surges


def _authors(posts: Iterable[Seen]) -> int:
    return len({user for _, _, _, user in posts if user})


def _topics(posts: Sequence[Seen], stretch: int | None) -> Iterator[int]:
    """In each `stretch` of posts, an author counts for a topic only a few times."""
    so_far: Counter[tuple[int, str | None, int]] = Counter()
    for position, (_, topic, _, user) in enumerate(posts):
        if topic and stretch and user:
            voice = (topic, user, position // stretch)
            so_far[voice] += 1
            if so_far[voice] > _MOST_POSTS_OF_A_VOICE:
                continue
        if topic:
            yield topic


def _words(posts: Sequence[Seen], stretch: int | None) -> Iterator[str]:
    """Copies of a text count once. So does an author's use of a word in each `stretch` of posts."""
    voices = {
        keywords: (user, position // stretch) if stretch and user else keywords
        for position, (_, _, keywords, user) in enumerate(posts)
    }
    uses = ((word, voice) for keywords, voice in voices.items() for word in orjson.loads(keywords))
    return (word for word, _ in dict.fromkeys(uses) if len(word) > 1)


def _surging[Key: Hashable](
    recent: Iterable[Key], before: Iterable[Key], ratio: float, config: TrendConfig
) -> list[tuple[Key, int, float, float]]:
    """(key, posts, expected posts, score), best first."""
    usual = Counter(before)
    found = []
    for key, posts in Counter(recent).items():
        expected = (usual[key] + 1) * ratio
        score = posts * log(posts / expected) - (posts - expected)
        if (
            posts >= max(config.least_posts, config.least_rise * expected)
            and score >= config.least_score
        ):
            found.append((key, posts, round(expected, 2), round(score, 2)))
    return sorted(found, key=lambda surge: -surge[3])
