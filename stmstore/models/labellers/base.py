"""What a labeller must do."""

from typing import NamedTuple, Protocol

import numpy as np

from ...arrays.bags import Array
from ...arrays.saving import Saved
from ..batch import TOPICS_PER_POST


class Texts(NamedTuple):
    """Posts that are not in the window, in its terms."""

    starts: Array
    """(posts + 1,)"""
    words: Array
    """(tokens,): rows of the vocabulary, or -1 for an unknown word."""
    authors: Array
    """(posts,)"""
    encodings: Array | None = None


class SlotMixtures(NamedTuple):
    """`Labels`, by slot and not by topic id."""

    slots: Array
    """(posts, TOPICS_PER_POST): best first, then -1."""
    probabilities: Array
    """(posts, TOPICS_PER_POST)"""
    word_topic_share: Array
    """(tokens,)"""
    dense: Array
    """(posts, slots) with every slot's probability, or (posts, 0) if that was not asked for."""

    @classmethod
    def blank(cls, posts: int, tokens: int, dense_slots: int) -> SlotMixtures:
        return cls(
            np.full((posts, TOPICS_PER_POST), -1, np.int32),
            np.zeros((posts, TOPICS_PER_POST), np.float32),
            np.zeros(tokens, np.float32),
            np.zeros((posts, dense_slots), np.float32),
        )


class Labeller(Saved, Protocol):
    """In both ways to label, `usable` (slots,) marks the slots that a label may name."""

    def label_arrivals(self, first: int, usable: Array, *, hold: bool = False) -> SlotMixtures:
        """Label the window's posts from `first` on. One with no clear subject may get no slot.

        With `hold`, a post leaves its home only for a clearly better slot that is older than it.
        """

    def label_texts(self, texts: Texts, usable: Array, *, dense: bool = False) -> SlotMixtures:
        """Change nothing. A text with no known word gets no slot."""

    def clear(self, slot: int) -> None:
        """Forget a slot that has been emptied."""
