"""Keep mass reposts, templates and very busy accounts from taking over the counts."""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, State, hash_terms
from ..arrays.compiled import kernel
from ..arrays.saving import Saved, restore_parts, state_of
from ..arrays.sketch import COUNT, CountSketch, combine, count_of, increment
from ..limits import CROWD
from .batch import Batch
from .randomness import RandomState
from .window import MOST_TOKENS_PER_POST, MUTED, NOBODY, Window


class SpamConfig(NamedTuple):
    free_copies: int = 4
    """Copies of a wording that are all learned, since a few people do say the same thing."""
    free_posts_per_author: int = 300
    """Posts in the window that any author may have learned in full."""
    times_the_mean_author: int = 10
    """A larger allowance for a stream in which everyone writes much."""
    free_uses: int = 20
    """Uses of a word by one author, beyond everyone else's together, before it is a template."""


class SpamFilter:
    def __init__(self, config: SpamConfig, window: Window, random: RandomState) -> None:
        self.config = config
        self._window = window
        self._random = random
        # Runs of three words survive the small edits that spam makes to a text.
        self._trigrams = CountSketch(rows_log2=19)
        self._word_uses = CountSketch(rows_log2=20)

    def screen(self, batch: Batch) -> Array:
        """Uncount some of the window's newest posts, which are `batch`, and mute some tokens.

        Returns each post's novelty: 1 if it is fresh, and less the more its wording has been seen.
        """
        window = self._window
        first = len(window) - batch.size
        hashes = batch.words.terms.hashes[batch.words.ids]
        novelty = self._novelty(hashes, batch.words.starts)
        chances = novelty * self._chances_by_author(window.posts.author[first:])
        if len(chances) and chances.min() < 1:
            passed_over = self._random.generator().random(len(chances)) >= chances
            window.posts.counted[first:][passed_over] = 0
        if window.author_count >= CROWD:
            window.tokens.slot[window.tokens_from(first)][self._template_words(hashes, batch)] = (
                MUTED
            )
        return novelty

    def _novelty(self, hashes: Array, starts: Array) -> Array:
        novelty = np.ones(len(starts) - 1, np.float32)
        self._trigrams.age(len(novelty))
        scratch = np.empty(MOST_TOKENS_PER_POST, np.int64)
        _score_novelty(
            self._trigrams.table, hashes, starts, self.config.free_copies, scratch, novelty
        )
        return novelty

    def _chances_by_author(self, authors: Array) -> Array:
        window, config = self._window, self.config
        posts = np.where(authors == NOBODY, 0, window.posts_by_user.values[authors])
        busy = config.times_the_mean_author * len(window) / max(window.author_count, 1)
        chances: Array = np.minimum(
            1, max(config.free_posts_per_author, busy) / np.maximum(posts, 1)
        )
        return chances

    def _template_words(self, hashes: Array, batch: Batch) -> Array:
        self._word_uses.age(batch.size)
        authors = hash_terms([user or "" for user in batch.users])
        surplus = np.zeros(len(hashes), np.bool_)
        table = self._word_uses.table
        _mark_surplus(table, hashes, batch.words.starts, authors, self.config.free_uses, surplus)
        return surplus

    def _parts(self) -> dict[str, Saved]:
        return {"trigrams": self._trigrams, "word_uses": self._word_uses}

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)


@kernel
def _score_novelty(
    table: Array, hashes: Array, starts: Array, free_copies: int, counts: Array, novelty: Array
) -> None:
    """novelty = free_copies / the median count of the post's trigrams, if that is under 1.

    `hashes` is (tokens,), `starts` is (posts + 1,), `novelty` is (posts,) and `counts` is scratch.
    """
    for post in range(len(novelty)):
        trigrams = starts[post + 1] - starts[post] - 2
        repeated = 0
        for at in range(starts[post], starts[post] + trigrams):
            key = combine(combine(combine(0, hashes[at]), hashes[at + 1]), hashes[at + 2])
            row = increment(table, key)
            if row >= 0 and table[row, COUNT] > free_copies:
                # An insertion sort, largest first.
                rank = repeated
                while rank > 0 and counts[rank - 1] < table[row, COUNT]:
                    counts[rank] = counts[rank - 1]
                    rank -= 1
                counts[rank] = table[row, COUNT]
                repeated += 1
        if trigrams > 0 and repeated > trigrams // 2:
            novelty[post] = free_copies / counts[trigrams // 2]


@kernel
def _mark_surplus(
    table: Array, hashes: Array, starts: Array, authors: Array, free_uses: int, surplus: Array
) -> None:
    """Mark uses of a word so that an author's share of `allowed / own` stays unmarked.

    `hashes` and `surplus` are (tokens,), `starts` is (posts + 1,), and `authors` is (posts,) with
    0 for none.
    """
    for post in range(len(authors)):
        for token in range(starts[post], starts[post + 1]):
            word = combine(0, hashes[token])
            increment(table, word)
            if authors[post]:
                by_author = combine(word, authors[post])
                increment(table, by_author)
                own = count_of(table, by_author)
                allowed = free_uses + max(count_of(table, word) - own, 0)
                # The hash stands in for a random number below `own`.
                surplus[token] = own > allowed and combine(by_author, own) % own >= allowed
