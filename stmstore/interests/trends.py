"""What is surging: the stream's latest posts against those before them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from math import log
from typing import NamedTuple, TypeVar

import orjson

from ..limits import CROWD
from ..results import Results, Surge

Key = TypeVar("Key", bound=Hashable)

Seen = tuple[str, int, str, str | None]
"""A post's day, topic, keywords as JSON, and author."""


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
    posts: Sequence[Seen], names: Mapping[int, str], days: int, limit: int, config: TrendConfig
) -> Results[Surge]:
    """`posts` come oldest first. Recent ones are at most a quarter of them."""
    surges: Results[Surge] = Results(Surge._fields)
    if len(posts) < 4 * config.least_posts:
        return surges
    since = (date.fromisoformat(posts[-1][0]) - timedelta(days)).isoformat()
    in_period = sum(1 for day, *_ in posts if day > since)
    count = min(max(in_period, config.least_recent_posts), len(posts) // 4)
    before, recent = posts[:-count], posts[-count:]
    ratio = len(recent) / len(before)

    topics = _surging((post[1] for post in recent), (post[1] for post in before), ratio, config)
    for topic, *figures in topics[:limit]:
        surges.append(Surge._make(("topic", names.get(topic, ""), topic, *figures)))

    stretch = count if len({user for *_, user in posts}) >= CROWD else None
    words = _surging(_words(recent, stretch), _words(before, stretch), ratio, config)
    for word, *figures in words[:limit]:
        quoted = orjson.dumps(word).decode()
        its_topics = Counter(topic for _, topic, keywords, _ in recent if quoted in keywords)
        surges.append(Surge._make(("word", word, its_topics.most_common(1)[0][0], *figures)))
    return surges


def _words(posts: Sequence[Seen], stretch: int | None) -> Iterator[str]:
    """Copies of a text count once. So does an author's use of a word in each `stretch` of posts."""
    voices = {
        keywords: (user, position // stretch) if stretch and user else keywords
        for position, (_, _, keywords, user) in enumerate(posts)
    }
    uses = ((word, voice) for keywords, voice in voices.items() for word in orjson.loads(keywords))
    return (word for word, _ in dict.fromkeys(uses) if len(word) > 1)


def _surging(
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
