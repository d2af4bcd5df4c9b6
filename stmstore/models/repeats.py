"""Keep mass reposts, templates and very busy accounts from taking over the counts."""

from collections.abc import Sequence

import numpy as np

from ..bags import Array, Bags, hash_terms
from ..compiled import kernel
from ..tally import COUNT, Tally, bump, combine, count_of

_FREE_COPIES = 4
_LEAST_WORDS = 3
_FREE_POSTS_PER_USER = 300
_TIMES_THE_MEAN_USER = 10
_FREE_USES = 20
CROWD = 20
"""With fewer authors than this, the subject of one of them is a fair topic."""


class Repeats(Tally):
    """Counts runs of three keywords, which survive the small edits that spam makes to a text."""

    def __init__(self) -> None:
        super().__init__(rows_log2=19)

    def novelty(self, words: Bags) -> Array:
        """1 for a fresh post, falling as most of its wording has been seen more often."""
        self.age(words.posts)
        novelty = np.ones(words.posts, np.float32)
        hashes = words.terms.hashes[words.ids]
        _weigh_novelty(self.table, hashes, words.starts, np.empty(256, np.int64), novelty)
        return novelty


class Signatures(Tally):
    """Counts each word's uses, in all and by author, to spot the words that one author has to themself."""

    def __init__(self) -> None:
        super().__init__(rows_log2=20)

    def surplus(self, words: Bags, users: Sequence[str | None]) -> Array:
        """Marks some uses of a word once its author has used it more than everyone else together."""
        self.age(words.posts)
        surplus = np.zeros(len(words.ids), np.bool_)
        authors = hash_terms([user or "" for user in users])
        _mark_surplus(self.table, words.terms.hashes[words.ids], words.starts, authors, surplus)
        return surplus


def chance_of_learning(posts_by_author: Array, posts: int, authors: int) -> Array:
    """The chance that a post is learned, given how much of the window its author fills."""
    allowance = max(_FREE_POSTS_PER_USER, _TIMES_THE_MEAN_USER * posts / max(authors, 1))
    return np.minimum(1, allowance / np.maximum(posts_by_author, 1))


@kernel
def _weigh_novelty(table: Array, hashes: Array, starts: Array, seen: Array, novelty: Array) -> None:
    for post in range(len(novelty)):
        runs = min(starts[post + 1] - starts[post] - _LEAST_WORDS + 1, len(seen))
        repeated = 0
        for run in range(runs):
            at = starts[post] + run
            row = bump(table, combine(combine(combine(0, hashes[at]), hashes[at + 1]), hashes[at + 2]))
            if row >= 0 and table[row, COUNT] > _FREE_COPIES:
                place = repeated
                while place > 0 and seen[place - 1] < table[row, COUNT]:
                    seen[place] = seen[place - 1]
                    place -= 1
                seen[place] = table[row, COUNT]
                repeated += 1
        if runs > 0 and repeated > runs // 2:
            novelty[post] = _FREE_COPIES / seen[runs // 2]


@kernel
def _mark_surplus(table: Array, hashes: Array, starts: Array, authors: Array, surplus: Array) -> None:
    for post in range(len(authors)):
        for token in range(starts[post], starts[post + 1]):
            word = combine(0, hashes[token])
            bump(table, word)
            if authors[post]:
                usage = combine(word, authors[post])
                bump(table, usage)
                own = count_of(table, usage)
                allowed = _FREE_USES + max(count_of(table, word) - own, 0)
                surplus[token] = own > allowed and combine(usage, own) % own >= allowed
