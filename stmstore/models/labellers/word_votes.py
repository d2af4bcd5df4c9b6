"""The default labeller: each word votes with its p(topic | word)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array, State
from ...arrays.compiled import helper, kernel
from ...arrays.ranking import insert_ranked
from ..batch import NEGLIGIBLE_PROBABILITY, TOPICS_PER_POST
from ..counts import TopicCounts
from ..slots import TopicSlots
from ..window import BITERMS, WORDS, Assignments, Window
from .base import SlotMixtures, Texts

AuthorPrior = Callable[[Array, Array], Array]
"""From each post's author, and n_k, to a factor for the odds of each post's slots."""

_ONE = np.float32(1)
_NO_AUTHOR_PRIOR = np.zeros((0, 0), np.float32)


class LabelConfig(NamedTuple):
    half_evidence_count: float = 6.0
    """A word with this many counts says half as much as a common one."""
    least_distinctiveness: float = 0.02
    """For a word that is spread like the stream, so that a post of only such words has a label."""
    own_draw_discount: float = 0.95
    """A post's own draws are mostly noise to its label, but all there is when its words are new."""
    small_topic: float = 0.5
    """A topic under this share of the mean size is boosted, or an event would lose its posts."""
    empty_topic: float = 0.01
    """Added to each topic's share of the mean size, which bounds that boost."""
    recency_weight: float = 0.9
    """At most this much of an arriving post's prior comes from the latest posts' topics."""
    recent_posts: int = 100
    """About how many posts count as the latest, or twice the slots if that is more."""
    steady_overlap: float = 0.6
    """While the latest posts' topics match the window's this well, their differences are chance."""
    recency_slope: float = 4.0
    """Recency has its full weight once that overlap has fallen by one over this."""


class _Priors(NamedTuple):
    """What scales the odds of each slot. Each array is (slots,) unless it says otherwise."""

    topic_share: Array
    """n_k / Σ n_k"""
    boost: Array
    """0 for a slot that may not be named."""
    by_author: Array
    """(posts, slots), or empty."""
    recent_share: Array
    """Each slot's share of the latest posts. It follows the posts if `recency_weight` is not 0."""
    recency_weight: float
    must_label: bool


class _Scratch(NamedTuple):
    """Each array is (slots,) unless it says otherwise."""

    mixture: Array
    prior: Array
    word_count: Array
    inverse_share: Array
    own_draws: Array
    """(longest post, slots)"""


class WordVoteLabeller:
    def __init__(
        self,
        config: LabelConfig,
        window: Window,
        slots: TopicSlots,
        counts: TopicCounts,
        author_prior: AuthorPrior | None = None,
    ) -> None:
        self.config = config
        self._window = window
        self._slots = slots
        self._counts = counts
        self._author_prior = author_prior
        self._recent_share = np.zeros(slots.width, np.float32)

    def label_arrivals(self, first: int, usable: Array) -> SlotMixtures:
        window = self._window
        priors = self._priors(window.posts.author[first:], usable, must_label=True)
        if first == 0:
            self._recent_share[:] = priors.topic_share
        priors = priors._replace(recency_weight=self.config.recency_weight)
        return self._label(window.assignments(), first, priors, dense=False)

    def label_texts(
        self, texts: Texts, usable: Array, *, dense: bool = False, must_label: bool = False
    ) -> SlotMixtures:
        # Nothing of a text is counted, so its slots and biterms are never read.
        posts = self._window.assignments()._replace(
            counted=np.zeros(len(texts.authors), np.uint8),
            token_starts=texts.starts,
            token_word=texts.words,
        )
        return self._label(posts, 0, self._priors(texts.authors, usable, must_label), dense=dense)

    def _priors(self, authors: Array, usable: Array, must_label: bool) -> _Priors:
        config, topic_count = self.config, self._counts.topic_count
        shares = (topic_count / max(topic_count.sum(), 1)).astype(np.float32)
        sizes = shares * np.float32(self._slots.topics) + np.float32(config.empty_topic)
        boost = np.sqrt(np.maximum(np.float32(config.small_topic) / sizes, 1))
        return _Priors(
            topic_share=shares,
            boost=np.where(usable, boost, np.float32(0)),
            by_author=self._author_prior(authors, topic_count)
            if self._author_prior
            else _NO_AUTHOR_PRIOR,
            recent_share=self._recent_share,
            recency_weight=0.0,
            must_label=must_label,
        )

    def _label(
        self, posts: Assignments, first: int, priors: _Priors, *, dense: bool
    ) -> SlotMixtures:
        starts, width = posts.token_starts[first:], self._slots.width
        result = SlotMixtures.blank(len(starts) - 1, starts[-1] - starts[0], width if dense else 0)
        longest = (starts[1:] - starts[:-1]).max(initial=0)
        rows = np.zeros((4 + longest, width), np.float32)
        scratch = _Scratch(rows[0], rows[1], rows[2], rows[3], rows[4:])
        word_topic_count = self._counts.arrays().word_topic_count
        _label_posts(posts, first, word_topic_count, priors, self.config, scratch, result)
        return result

    def clear(self, slot: int) -> None:
        self._recent_share[slot] = 0

    def state(self) -> State:
        return {"recent_share": self._recent_share.copy()}

    def restore(self, state: State) -> None:
        self._recent_share[:] = state["recent_share"]


@kernel
def _label_posts(
    posts: Assignments,
    first_post: int,
    word_topic_count: Array,
    priors: _Priors,
    config: LabelConfig,
    scratch: _Scratch,
    result: SlotMixtures,
) -> None:
    """p(k | post) ∝ (Σ_w evidence_w · sqrt(p(k | w)))², where p(k | w) ∝ n_kw · prior_k.

    Roots are summed and then squared, so a topic that suits all the words beats one that owns a
    single word. n_kw leaves out the post's own draws. `result` has a row for each post from
    `first_post` on.
    """
    width = len(priors.topic_share)
    first_token = posts.token_starts[first_post] - posts.token_starts[0]
    for slot in range(width):
        scratch.inverse_share[slot] = _ONE / (priors.topic_share[slot] + np.float32(1e-9))
    for row in range(len(result.slots)):
        post = first_post + row
        first = posts.token_starts[post] - posts.token_starts[0]
        end = posts.token_starts[post + 1] - posts.token_starts[0]
        _set_prior(row, priors, config, scratch)
        _note_own_draws(post, posts, np.float32(config.own_draw_discount), scratch.own_draws)
        for token in range(first, end):
            word = posts.token_word[token]
            if word >= 0:
                # For now it holds n_w, which the leading slot's n_kw is divided by below.
                word_count = _add_vote(word, token - first, word_topic_count, config, scratch)
                result.word_topic_share[token - first_token] = word_count
        if not _rank_slots(row, priors, scratch, result):
            continue

        best = result.slots[row, 0]
        for token in range(first, end):
            word = posts.token_word[token]
            if word >= 0:
                total = result.word_topic_share[token - first_token] + np.float32(
                    config.half_evidence_count
                )
                result.word_topic_share[token - first_token] = min(
                    word_topic_count[word, best] / total, 1
                )
        if priors.recency_weight:
            pace = np.float32(1 / max(config.recent_posts, 2 * width))
            for slot in range(width):
                faded = priors.recent_share[slot] * (_ONE - pace)
                # Subnormal numbers are slow.
                priors.recent_share[slot] = max(faded, np.float32(1e-12))
            priors.recent_share[best] += pace


@helper
def _set_prior(row: int, priors: _Priors, config: LabelConfig, scratch: _Scratch) -> None:
    """prior_k = boost_k · (1 - r + r · sqrt(recent_k / share_k)) · author_k. Clears the mixture."""
    width = len(priors.topic_share)
    overlap = np.float32(0)
    for slot in range(width):
        overlap += min(priors.recent_share[slot], priors.topic_share[slot])
    unsteadiness = min(
        max(config.recency_slope * (config.steady_overlap - float(overlap)), 0.0), 1.0
    )
    recency = np.float32(priors.recency_weight * unsteadiness)
    for slot in range(width):
        surge = np.sqrt(priors.recent_share[slot] * scratch.inverse_share[slot])
        scratch.prior[slot] = priors.boost[slot] * (_ONE - recency + recency * surge)
        scratch.mixture[slot] = 0
    if len(priors.by_author):
        for slot in range(width):
            scratch.prior[slot] *= priors.by_author[row, slot]


@helper
def _note_own_draws(post: int, posts: Assignments, discount: np.float32, own_draws: Array) -> None:
    if posts.counted[post] & WORDS:
        first = posts.token_starts[post] - posts.token_starts[0]
        end = posts.token_starts[post + 1] - posts.token_starts[0]
        for token in range(first, end):
            if posts.token_slot[token] >= 0:
                own_draws[token - first, posts.token_slot[token]] += discount
    if posts.counted[post] & BITERMS:
        first = posts.biterm_starts[post] - posts.biterm_starts[0]
        end = posts.biterm_starts[post + 1] - posts.biterm_starts[0]
        for biterm in range(first, end):
            slot = posts.biterm_slot[biterm]
            if slot >= 0:
                own_draws[posts.biterm_left[biterm], slot] += discount
                own_draws[posts.biterm_right[biterm], slot] += discount


@helper
def _add_vote(
    word: int, position: int, word_topic_count: Array, config: LabelConfig, scratch: _Scratch
) -> np.float32:
    """Add one word's vote to the mixture, and return n_w.

    evidence = n_w / (n_w + half_evidence_count) · (1 - 1 / Σ_k p(k | w)² / share_k)²
    """
    mixture, prior, counts, inverse_share, own_draws = scratch
    for slot in range(len(counts)):
        counts[slot] = word_topic_count[word, slot] - own_draws[position, slot]
        own_draws[position, slot] = 0
    word_count = np.float32(0)
    total_odds = np.float32(1e-30)
    concentration = np.float32(1e-30)
    for slot in range(len(counts)):
        word_count += counts[slot]
        total_odds += counts[slot] * prior[slot]
        concentration += counts[slot] * counts[slot] * inverse_share[slot]
    # A word that is spread like the stream as a whole says nothing of this post.
    distinctiveness = _ONE - word_count * word_count / concentration
    evidence = word_count / (word_count + np.float32(config.half_evidence_count))
    evidence *= max(distinctiveness, np.float32(config.least_distinctiveness)) ** 2
    per_odds = _ONE / total_odds
    for slot in range(len(counts)):
        mixture[slot] += evidence * np.sqrt(counts[slot] * prior[slot] * per_odds)
    return word_count


@helper
def _rank_slots(row: int, priors: _Priors, scratch: _Scratch, result: SlotMixtures) -> bool:
    """Square and normalise the mixture into `result`. False if the post gets no slot."""
    mixture = scratch.mixture
    total = np.float32(0)
    for slot in range(len(mixture)):
        mixture[slot] *= mixture[slot]
        total += mixture[slot]
    if total <= 0 and priors.must_label:
        for slot in range(len(mixture)):
            mixture[slot] = priors.topic_share[slot] * scratch.prior[slot]
            total += mixture[slot]
    if total <= 0:
        return False
    for slot in range(len(mixture)):
        probability = mixture[slot] / total
        if result.dense.shape[1]:
            result.dense[row, slot] = probability
        insert_ranked(result.slots, result.probabilities, row, slot, probability)
    for rank in range(1, TOPICS_PER_POST):
        if result.probabilities[row, rank] < NEGLIGIBLE_PROBABILITY:
            result.slots[row, rank] = -1
            result.probabilities[row, rank] = 0
    return True
