"""Choose the words that tell an event's story, and its name."""

import numpy as np

from ..arrays.bags import Array
from .event import Event, name_from
from .timeline import Timeline

_WORDS = 10
# One person's own words do not describe a story, and should not outlast their posts.
_LEAST_AUTHORS = 2
# A longer word or hashtag takes the place of one that it holds, if this share as many use it.
_LONGER_WORD_SHARE = 0.6
# A word joins the name if it has this share of the first one's score.
_NAME_SHARE = 0.15
_CANDIDATES = 40


def describe(event: Event, timeline: Timeline, posts: Array) -> None:
    """A word scores by its authors, times the log of how much commoner it is here than usual."""
    used, owners = timeline.words_of(posts)
    distinct, voices = np.unique(timeline.voices_of(owners), return_inverse=True)
    heard = np.unique(used.astype(np.int64) * len(distinct) + voices)
    words, users = np.unique(heard // len(distinct), return_counts=True)
    words, users = words[users >= _LEAST_AUTHORS], users[users >= _LEAST_AUTHORS]
    spellings = [timeline.words.names[word] for word in words.tolist()]
    rates = timeline.usual_rates(words)
    for position, word in enumerate(spellings):
        if word in event.keys:
            rates[position] = event.keys[word].usual_rate
    scores = users * np.log(users / max(len(distinct), 1) / rates)
    best = np.argsort(-scores, kind="stable")
    best = best[scores[best] > 0]
    ranked = [(spellings[at], int(users[at]), float(scores[at])) for at in best[: 4 * _CANDIDATES]]
    ranked = [entry for entry in ranked if len(entry[0]) > 1]
    ranked.sort(key=lambda entry: (-entry[2], entry[0]))
    kept = _without_parts(ranked[:_CANDIDATES])
    event.words = [word for word, _ in kept] or event.main_keys[:_WORDS]
    leading = [word for word, score in kept if score >= _NAME_SHARE * kept[0][1]]
    event.name = name_from(leading or event.words)
    event.named_at_posts = len(posts)


def _without_parts(ranked: list[tuple[str, int, float]]) -> list[tuple[str, float]]:
    """Of two words of which one holds the other, only one stays."""
    kept: list[tuple[str, float]] = []
    for word, users, score in ranked:
        wholes = [
            other
            for other, its_users, _ in ranked
            if word in other and its_users >= _LONGER_WORD_SHARE * users and _is_part(word, other)
        ]
        whole = max(wholes, key=len, default=word)
        if not any(are_related(whole, other) for other, _ in kept):
            kept.append((whole, score))
        if len(kept) == _WORDS:
            break
    return kept


def are_related(first: str, second: str) -> bool:
    if first in second:
        return _is_part(first, second)
    return second in first and _is_part(second, first)


def _is_part(part: str, whole: str) -> bool:
    """A short Latin word may sit inside another by chance, as art does in party."""
    if part.isascii() and len(part) <= 4:
        return part in whole.split() or (part in whole and not whole.isascii())
    return part in whole
