"""From counts to a post's mixture of topics. No sampling, so one text always gets one answer."""

from typing import NamedTuple

import numpy as np

from ..bags import Array
from ..compiled import kernel
from .window import BITERMS, WORDS

LEADING = 5
NEGLIGIBLE = 0.01
# A word counted this often says half as much as a common one.
_RARE = np.float32(6)
# A post's own draws are mostly noise to its label, but all there is when its words are new.
_OWN_DISCOUNT = np.float32(0.95)
_RECENT_POSTS = 100
# While recent posts match the window this well, their differences from it are chance.
_STEADY_OVERLAP = 0.6
# Sizes, against the mean topic's.
_SMALL_TOPIC, _EMPTY_TOPIC = np.float32(0.5), np.float32(0.01)


class Labels(NamedTuple):
    topics: Array
    """Each post's leading topic ids, best first, then zeros."""
    shares: Array
    focus: Array
    """For each word, how much of its use lies in its post's topic."""


class Mixed(NamedTuple):
    """`Labels` by slot, padded with -1, and every slot's share if that was asked for."""

    slots: Array
    shares: Array
    focus: Array
    mixtures: Array

    @classmethod
    def blank(cls, posts: int, words: int, width: int) -> "Mixed":
        return cls(
            np.full((posts, LEADING), -1, np.int32),
            np.zeros((posts, LEADING), np.float32),
            np.zeros(words, np.float32),
            np.zeros((posts, width), np.float32),
        )


def favour_small(shares: Array, topics: int) -> Array:
    """A young event holds little of any common word, and would lose its own posts to the large topics."""
    favour: Array = np.sqrt(np.maximum(_SMALL_TOPIC / (shares * np.float32(topics) + _EMPTY_TOPIC), 1))
    return favour


@kernel
def mix_topics(
    counted: Array, bounds: Array, words: Array, slots: Array,
    pair_bounds: Array, lefts: Array, rights: Array, pair_slots: Array, first_post: int,
    counts: Array, shares: Array, favour: Array, leanings: Array, recent: Array, recency: float, must_label: bool,
    scratch: Array, leaders: Array, leader_shares: Array, focus: Array, mixtures: Array,
) -> None:  # fmt: skip
    """Average p(topic | word) over each post's words, leaving out what the post itself added.

    Roots are summed and then squared, so a topic that suits all the words beats one that owns a single word.
    `shares` is each slot's part of the counts, and `favour` scales its odds. `recency` tilts the odds towards
    `recent`, which follows the posts as they are labelled, and `leanings` may tilt them for each post.
    """
    width, origin = len(shares), bounds[first_post] - bounds[0]
    mixture, tilt, odds, inverse, own = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4:]
    for slot in range(width):
        inverse[slot] = np.float32(1) / (shares[slot] + np.float32(1e-9))
    pace = np.float32(1 / max(_RECENT_POSTS, 2 * width))
    for row in range(len(leaders)):
        post = first_post + row
        first, end = bounds[post] - bounds[0], bounds[post + 1] - bounds[0]
        overlap = np.float32(0)
        for slot in range(width):
            overlap += min(recent[slot], shares[slot])
        pull = np.float32(recency * min(max(4 * (_STEADY_OVERLAP - float(overlap)), 0.0), 1.0))
        for slot in range(width):
            surge = np.sqrt(recent[slot] * inverse[slot])
            mixture[slot], tilt[slot] = 0, favour[slot] * (np.float32(1) - pull + pull * surge)
        if len(leanings):
            for slot in range(width):
                tilt[slot] *= leanings[row, slot]
        if counted[post] & WORDS:
            for token in range(first, end):
                if slots[token] >= 0:
                    own[token - first, slots[token]] += _OWN_DISCOUNT
        if counted[post] & BITERMS:
            for pair in range(pair_bounds[post] - pair_bounds[0], pair_bounds[post + 1] - pair_bounds[0]):
                if pair_slots[pair] >= 0:
                    own[lefts[pair], pair_slots[pair]] += _OWN_DISCOUNT
                    own[rights[pair], pair_slots[pair]] += _OWN_DISCOUNT
        for token in range(first, end):
            word, uses, weight = words[token], np.float32(0), np.float32(1e-30)
            if word < 0:
                continue
            spread = np.float32(1e-30)
            for slot in range(width):
                odds[slot] = counts[word, slot] - own[token - first, slot]
                own[token - first, slot] = 0
            for slot in range(width):
                uses += odds[slot]
                weight += odds[slot] * tilt[slot]
                spread += odds[slot] * odds[slot] * inverse[slot]
            focus[token - origin] = uses
            per_weight = np.float32(1) / weight
            say = uses / (uses + _RARE)
            # A word that is spread like the stream as a whole says nothing of this post.
            say *= max(np.float32(1) - uses * uses / spread, np.float32(0.02)) ** 2
            for slot in range(width):
                mixture[slot] += say * np.sqrt(odds[slot] * tilt[slot] * per_weight)
        total = np.float32(0)
        for slot in range(width):
            mixture[slot] *= mixture[slot]
            total += mixture[slot]
        if total <= 0 and must_label:
            for slot in range(width):
                mixture[slot] = shares[slot] * tilt[slot]
                total += mixture[slot]
        if total <= 0:
            continue
        for slot in range(width):
            share = mixture[slot] / total
            if mixtures.shape[1]:
                mixtures[row, slot] = share
            if share > leader_shares[row, LEADING - 1]:
                place = LEADING - 1
                while place > 0 and leader_shares[row, place - 1] < share:
                    leaders[row, place] = leaders[row, place - 1]
                    leader_shares[row, place] = leader_shares[row, place - 1]
                    place -= 1
                leaders[row, place], leader_shares[row, place] = slot, share
        for place in range(1, LEADING):
            if leader_shares[row, place] < NEGLIGIBLE:
                leaders[row, place], leader_shares[row, place] = -1, 0
        best = leaders[row, 0]
        for token in range(first, end):
            if words[token] >= 0:
                focus[token - origin] = min(counts[words[token], best] / (focus[token - origin] + _RARE), 1)
        if recency:
            for slot in range(width):
                faded = recent[slot] * (np.float32(1) - pace)
                recent[slot] = max(faded, np.float32(1e-12))
            recent[best] += pace
