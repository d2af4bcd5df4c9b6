"""What goes into a model, and what comes out."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, Terms, spans
from .changes import TopicChange, WordWeights

TOPICS_PER_POST = 5
"""How many of a post's topics are kept. The schema has a column for each."""
NEGLIGIBLE_PROBABILITY = 0.01
"""A post's lesser topics are left out below this."""

Edge = tuple[int, str, str, float]
"""An edge of the user graph: a post's position, the other user, the relation and the weight."""

UserEdge = tuple[str | None, str, str, float]
"""The same, with the author in place of the post."""


class Batch(NamedTuple):
    """Posts on their way into a model. Each has at least one word."""

    words: Bags
    is_noun: Array
    """For each entry of `words.ids`."""
    users: Sequence[str | None]
    days: Array
    on_clock: Array
    """Marks the posts whose time counts towards the stream's clock."""
    hashtags: Bags
    """Each as "#tag". Shared URLs are among them if those are to link users."""
    edges: Sequence[Edge] = ()
    encodings: Array | None = None
    """(posts, dimensions) as int8, from the store's encoder. A post that has none has zeros."""

    @classmethod
    def of(cls, words: Bags, users: Sequence[str | None] | None = None) -> Batch:
        """A batch of words alone, all from one day."""
        return cls(
            words=words,
            is_noun=np.ones(len(words.ids), np.bool_),
            users=users or [None] * words.posts,
            days=np.zeros(words.posts, np.int32),
            on_clock=np.ones(words.posts, np.bool_),
            hashtags=Bags(Terms(), np.zeros(0, np.int32), np.zeros(words.posts + 1, np.int64)),
        )

    @property
    def size(self) -> int:
        return self.words.posts

    def take(self, positions: Array) -> Batch:
        """The posts at these ascending positions."""
        if len(positions) == self.size:
            return self
        moved = {old: new for new, old in enumerate(positions.tolist())}
        return Batch(
            words=self.words.take(positions),
            is_noun=self.is_noun[spans(self.words.starts, positions)],
            users=[self.users[position] for position in moved],
            days=self.days[positions],
            on_clock=self.on_clock[positions],
            hashtags=self.hashtags.take(positions),
            edges=[(moved[edge[0]], *edge[1:]) for edge in self.edges if edge[0] in moved],
            encodings=None if self.encodings is None else self.encodings[positions],
        )


class Fit(Enum):
    """What a warm start does with the topics that its posts already have."""

    RESTORE = auto()
    """Learn from them, and change no label."""
    RELABEL = auto()
    """Start from them, and label the posts again."""
    REFIT = auto()
    """Find the topics afresh. One that is found again keeps its id."""


class WarmStart(NamedTuple):
    """Starts an empty model from a batch whose first posts already have topics."""

    fit: Fit
    topic_ids: Array = np.zeros(0, np.int32)
    """The topic of each of those posts, or 0."""
    live_ids: Sequence[int] = ()
    next_id: int = 1
    early_words: Mapping[int, WordWeights] = {}
    """What each topic was about at first, which it must not drift from."""


class Labels(NamedTuple):
    topic_ids: Array
    """(posts, TOPICS_PER_POST): best first, then zeros. All are zeros for a post with no topic."""
    probabilities: Array
    """(posts, TOPICS_PER_POST)"""
    word_topic_share: Array
    """(words of all posts,): how much of each word's use lies in its post's leading topic."""


class Profile(NamedTuple):
    """What the user graph model knows of an author."""

    topics: dict[int, float]
    influences: dict[str, float]


class BatchResult(NamedTuple):
    """What learning a batch changed."""

    labels: Labels
    keeps_label: Array
    """(posts,): marks those whose stored label stands, whatever `labels` says."""
    novelty: Array
    """(posts,): 1 for a fresh post, and less for a copy."""
    edges: Sequence[Edge]
    top_words: Mapping[int, WordWeights]
    early_words: Mapping[int, WordWeights]
    """For the topics that have just become established."""
    born_ids: range
    changes: Sequence[TopicChange]
    profiles: Mapping[str, Profile]
