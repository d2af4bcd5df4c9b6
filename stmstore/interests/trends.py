"""What is surging: the stream's latest posts against those before them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from math import log
from typing import TypeVar

import orjson

from ..results import Results, Surge

SAMPLE_POSTS = 20_000
_LEAST_RECENT = 100
_LEAST_POSTS = 5
_LEAST_RISE = 2
_CROWD = 20
# Chance alone rarely passes this, even among thousands of words.
_LEAST_SCORE = 8

Seen = tuple[str, int, str, str | None]
"""A post's day, topic, keywords and author."""
Key = TypeVar("Key", bound=Hashable)


def rising(posts: Sequence[Seen], names: Mapping[int, str], days: int, limit: int) -> Results[Surge]:
    """`posts` come oldest first. Recent ones are at most a quarter of them."""
    surges: Results[Surge] = Results(Surge._fields)
    if len(posts) < 4 * _LEAST_POSTS:
        return surges
    since = (date.fromisoformat(posts[-1][0]) - timedelta(days)).isoformat()
    count = min(max(sum(day > since for day, *_ in posts), _LEAST_RECENT), len(posts) // 4)
    before, recent = posts[:-count], posts[-count:]
    ratio = len(recent) / len(before)
    topics = _surging((topic for _, topic, *_ in recent), (topic for _, topic, *_ in before), ratio)
    surges += [Surge._make(("topic", names.get(topic, ""), topic, *figures)) for topic, *figures in topics[:limit]]
    stretch = count if len({user for *_, user in posts}) >= _CROWD else None
    words = _surging(_words(recent, stretch), _words(before, stretch), ratio)
    for word, *figures in words[:limit]:
        quoted = orjson.dumps(word).decode()
        home = Counter(topic for _, topic, keywords, _ in recent if quoted in keywords).most_common(1)[0][0]
        surges.append(Surge._make(("word", word, home, *figures)))
    return surges


def _words(posts: Sequence[Seen], stretch: int | None) -> Iterator[str]:
    """Copies of one text count once. So does one author's use of a word in each `stretch` of posts."""
    voices = {
        keywords: (user, place // stretch) if stretch and user else keywords
        for place, (_, _, keywords, user) in enumerate(posts)
    }
    uses = ((word, voice) for keywords, voice in voices.items() for word in orjson.loads(keywords) if len(word) > 1)
    return (word for word, _ in dict.fromkeys(uses))


def _surging(recent: Iterable[Key], before: Iterable[Key], ratio: float) -> list[tuple[Key, int, float, float]]:
    """(key, posts, expected posts, score), best first. The score is a Poisson log-likelihood ratio."""
    usual, found = Counter(before), []
    for key, posts in Counter(recent).items():
        expected = (usual[key] + 1) * ratio
        score = posts * log(posts / expected) - (posts - expected)
        if posts >= max(_LEAST_POSTS, _LEAST_RISE * expected) and score >= _LEAST_SCORE:
            found.append((key, posts, round(expected, 2), round(score, 2)))
    return sorted(found, key=lambda surge: -surge[3])
