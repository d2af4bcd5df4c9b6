"""The tables of counts, kept equal to what the window has assigned as posts come, move and go."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays.bags import Array, spans
from ..arrays.compiled import kernel
from .randomness import RandomState
from .slots import TopicSlots
from .window import BITERMS, BOTH_UNITS, MUTED, UNASSIGNED, WORDS, Assignments, Window

# A slot with less than this part of the mean topic's counts is too small to be a topic.
_LEAST_SHARE_OF_MEAN = 0.1


class CountArrays(NamedTuple):
    """Both words of a biterm count in `word_topic_count` and `topic_count`."""

    word_topic_count: Array
    """(words, slots): n_kw, as float32 for the vector code."""
    topic_count: Array
    """(slots,): n_k"""
    topic_biterm_count: Array
    """(slots,): m_k"""


class ExtraCounts(Protocol):
    """Counts of the tokens' assignments that only one sampler needs."""

    def count(self, posts: Array, sign: int) -> None:
        """Add (`sign` 1) or withdraw (-1) the posts at these positions."""

    def tables(self) -> list[Array]: ...


class TopicCounts:
    """It has no state of its own: after a restore, `recount` makes it from the window."""

    def __init__(
        self, window: Window, slots: TopicSlots, extras: Sequence[ExtraCounts] = ()
    ) -> None:
        self._window = window
        self._slots = slots
        self._extras = extras
        self._word_topic_count = window.words.new_column(np.float32, slots.width)
        self.topic_count = np.zeros(slots.width, np.int64)
        self.topic_biterm_count = np.zeros(slots.width, np.int64)

    @property
    def word_topic_count(self) -> Array:
        return self._word_topic_count.used

    def arrays(self) -> CountArrays:
        return CountArrays(self._word_topic_count.values, self.topic_count, self.topic_biterm_count)

    def substantial(self) -> Array:
        """Marks the slots that hold enough to be a topic."""
        least = _LEAST_SHARE_OF_MEAN * self.topic_count.sum() / self._slots.topics
        marks: Array = self.topic_count >= max(1, least)
        return marks

    def add(self, posts: Array) -> None:
        self._count(posts, 1, BOTH_UNITS)

    def withdraw(self, posts: Array, units: int = BOTH_UNITS) -> None:
        self._count(posts, -1, units)

    def _count(self, posts: Array, sign: int, units: int) -> None:
        _count_posts(posts, sign, units, self._window.assignments(), self.arrays())
        if units & WORDS:
            for extra in self._extras:
                extra.count(posts, sign)

    def assign(
        self, posts: Array, slots: Array | None, random: RandomState, scatter: float = 0.0
    ) -> None:
        """Put each post wholly in its slot, or leave it as it is if `slots` is None.

        With `scatter`, that share of the tokens and biterms, and all that have no slot, go to
        open slots at random.
        """
        self.withdraw(posts)
        generator = random.generator()
        open_slots = self._slots.is_open.nonzero()[0]
        tokens, biterms = self._window.tokens, self._window.biterms
        for table, allowed in zip((tokens, biterms), self._slots.allowed, strict=True):
            starts = table.starts - table.head
            rows = spans(starts, posts)
            assigned = tokens.slot if table is tokens else biterms.slot
            sizes = starts[posts + 1] - starts[posts]
            chosen = assigned[rows] if slots is None else slots.repeat(sizes)
            if scatter:
                loose = (chosen < 0) | (generator.random(len(rows), np.float32) < scatter)
                chosen[loose] = generator.choice(open_slots, np.count_nonzero(loose))
            if not allowed.all():
                chosen[allowed[chosen] == 0] = UNASSIGNED
            assigned[rows] = np.where(assigned[rows] == MUTED, MUTED, chosen)
            if table is tokens:
                tokens.latent_user[rows] = 0
        self.add(posts)

    def clear(self, slot: int) -> None:
        """Unassign all that a slot holds."""
        tokens, biterms = self._window.tokens, self._window.biterms
        held = (tokens.slot == slot).nonzero()[0]
        holders = np.unique(tokens.starts.searchsorted(held + tokens.head, "right") - 1)
        for extra in self._extras:
            extra.count(holders, -1)
        tokens.slot[held] = UNASSIGNED
        biterms.slot[biterms.slot == slot] = UNASSIGNED
        for extra in self._extras:
            extra.count(holders, 1)
        self.word_topic_count[:, slot] = 0
        self.topic_count[slot] = 0
        self.topic_biterm_count[slot] = 0

    def merge(self, targets: Array) -> None:
        """Give all that each slot holds to `targets[slot]`."""
        # The two negative slots index from the end, and so stay as they are.
        lookup = np.append(targets, [MUTED, UNASSIGNED]).astype(np.int16)
        for assigned in (self._window.tokens.slot, self._window.biterms.slot):
            assigned[:] = lookup[assigned]
        self.recount()

    def recount(self) -> None:
        for table in self._tables():
            table[:] = 0
        self.add(np.arange(len(self._window)))

    def equal_a_recount(self) -> bool:
        """Whether the running counts were right. The recount replaces them, so hold the lock."""
        running = [table.copy() for table in self._tables()]
        self.recount()
        return all(map(np.array_equal, running, self._tables(), strict=True))

    def _tables(self) -> list[Array]:
        return [*self.arrays(), *(table for extra in self._extras for table in extra.tables())]


@kernel
def _count_posts(
    posts: Array, sign: int, units: int, window: Assignments, counts: CountArrays
) -> None:
    """Add (`sign` 1) or withdraw (-1) what is assigned in those `units` of `posts` (positions,)."""
    step = np.float32(sign)
    for post in posts:
        first = window.token_starts[post] - window.token_starts[0]
        end = window.token_starts[post + 1] - window.token_starts[0]
        if window.counted[post] & units & WORDS:
            for token in range(first, end):
                slot = window.token_slot[token]
                if slot >= 0:
                    counts.word_topic_count[window.token_word[token], slot] += step
                    counts.topic_count[slot] += sign
        if window.counted[post] & units & BITERMS:
            first_biterm = window.biterm_starts[post] - window.biterm_starts[0]
            end_biterm = window.biterm_starts[post + 1] - window.biterm_starts[0]
            for biterm in range(first_biterm, end_biterm):
                slot = window.biterm_slot[biterm]
                if slot >= 0:
                    left = window.token_word[first + window.biterm_left[biterm]]
                    right = window.token_word[first + window.biterm_right[biterm]]
                    counts.word_topic_count[left, slot] += step
                    counts.word_topic_count[right, slot] += step
                    counts.topic_count[slot] += 2 * sign
                    counts.topic_biterm_count[slot] += sign
