"""How far some posts exceed what is usual, counting each independent voice once."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays.bags import Array
from .timeline import Timeline

# Two posts that share this much of their keywords, by Jaccard's index, are one wording.
_SAME_WORDING = 0.5
# Each post is compared with this many earlier ones, so that time grows only with the posts.
_WORDINGS_COMPARED = 15
# A larger story is judged on a sample of this size.
_POSTS_COMPARED = 60


class SurgeConfig(NamedTuple):
    least_voices: int = 5
    """Fewer are a conversation."""
    least_rise: float = 4
    """Times the usual rate. Words for the days of the week rise by up to 3.5."""
    least_surprise: float = 9
    """A Poisson log-likelihood ratio that chance rarely reaches, even among thousands of words."""
    least_baseline_posts: int = 200
    """With fewer, no rate is usual yet."""

    def is_surge(self, voices: Any, expected: Any) -> Any:
        """For numbers or arrays."""
        is_enough = (voices >= self.least_voices) & (voices >= self.least_rise * expected)
        return is_enough & (surprise(voices, expected) >= self.least_surprise)


class Surge(NamedTuple):
    surprise: float
    at: int
    """The position of the post that made it one."""


def surprise(seen: Any, expected: Any) -> Any:
    return seen * np.log(np.maximum(seen, 1) / expected) - (seen - expected)


def surge_of(
    timeline: Timeline, posts: Array, expected: float, config: SurgeConfig
) -> Surge | None:
    """Whether these recent posts are a surge, once accounts and copies have counted once each."""
    own = first_by_each_author(timeline, posts)
    if not config.is_surge(len(own), expected):
        return None
    sample = own[:_POSTS_COMPARED]
    heard = _with_own_wording(timeline, sample)
    voices = len(heard) * len(own) / len(sample)
    if not config.is_surge(voices, expected):
        return None
    was_enough = config.is_surge(np.arange(1, len(heard) + 1), expected)
    at = heard[was_enough.argmax()] if was_enough.any() else own[-1]
    return Surge(float(surprise(voices, expected)), max(int(at), timeline.step.start))


def first_by_each_author(timeline: Timeline, posts: Array) -> Array:
    _, firsts = np.unique(timeline.voices_of(posts), return_index=True)
    return posts[np.sort(firsts)]


def _with_own_wording(timeline: Timeline, posts: Array) -> list[int]:
    words, owners = timeline.words_of(posts)
    ends = owners.searchsorted(posts, "right").tolist()
    listed = words.tolist()
    wordings: list[set[int]] = []
    heard = []
    for post, start, end in zip(posts.tolist(), [0, *ends], ends, strict=False):
        wording = set(listed[start:end])
        for other in wordings[-_WORDINGS_COMPARED:]:
            shared = len(wording & other)
            if shared >= _SAME_WORDING * (len(wording) + len(other) - shared):
                break
        else:
            wordings.append(wording)
            heard.append(post)
    return heard
