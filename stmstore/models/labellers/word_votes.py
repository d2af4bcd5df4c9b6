"""The default labeller: words vote with their p(topic | word), and the vectors weigh the result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array, State
from ...arrays.compiled import helper, kernel
from ...arrays.ranking import insert_ranked
from ..counts import TopicCounts
from ..semantics import Meanings, Semantics
from ..slots import TopicSlots
from ..window import BITERMS, NO_SLOT, NOBODY, WORDS, Assignments, Window
from .base import SlotMixtures, Texts
from .confidence import ConfidenceConfig, apply_confidence

AuthorPrior = Callable[[Array, Array], Array]
"""From each post's author, and n_k, to a factor for the odds of each post's slots."""

_ONE = np.float32(1)
_NO_TABLE = np.zeros((0, 0), np.float32)
_NO_MEANINGS = Meanings(_NO_TABLE, np.zeros(0, np.float32), np.zeros(0, np.bool_))
_NO_POSITIONS = np.zeros(0, np.int64)
# Keeps the odds within float32.
_MOST_SHARPNESS = 40.0
# So that the vectors alone can place a post whose words have no counts.
_LEAST_VOTES = np.float32(1e-4)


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
    sharpness: float = 3.3
    """The log odds of a slot for each unit of cosine, times the root of the vector's length."""
    habit_posts: int = 64
    """How many of an author's latest posts show their usual topics."""
    habit_prior_posts: float = 10
    """Those start as the stream's, as if from this many posts."""
    hold_odds: float = 3
    """In a relabelling, another slot must be this much likelier than the post's home."""


class _History(NamedTuple):
    """The window's posts, as chains of each author's."""

    latest_post: Array
    """(posts to label,): the number in the stream of the author's post before each, or -1."""
    previous_post: Array
    """(window,): the same for the window's posts."""
    head: int
    """The number of the window's first post."""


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
    meanings: Meanings
    """It is empty in a model with no word vectors."""
    history: _History
    first_member: Array
    """In a relabelling, the position of each slot's first post. Otherwise it is empty."""


class _Scratch(NamedTuple):
    """Each array is (slots,) unless it says otherwise."""

    mixture: Array
    prior: Array
    word_count: Array
    inverse_share: Array
    habit: Array
    own_draws: Array
    """(longest post, slots)"""


class WordVoteLabeller:
    def __init__(
        self,
        config: LabelConfig,
        window: Window,
        slots: TopicSlots,
        counts: TopicCounts,
        semantics: Semantics | None,
        author_prior: AuthorPrior | None = None,
    ) -> None:
        self.config = config
        self._confidence = ConfidenceConfig()
        self._window = window
        self._slots = slots
        self._counts = counts
        self._semantics = semantics
        self._author_prior = author_prior
        self._recent_share = np.zeros(slots.width, np.float32)

    def label_arrivals(self, first: int, usable: Array, *, hold: bool = False) -> SlotMixtures:
        posts = self._window.posts
        priors = self._priors(posts.author[first:], posts.authors_previous_post[first:], usable)
        if first == 0:
            self._recent_share[:] = priors.topic_share
        priors = priors._replace(recency_weight=self.config.recency_weight)
        if hold:
            slots, first_posts = np.unique(posts.home_slot, return_index=True)
            first_member = np.full(self._slots.width, len(posts))
            first_member[slots[slots != NO_SLOT]] = first_posts[slots != NO_SLOT]
            priors = priors._replace(first_member=first_member)
        if self._semantics and self._semantics.has_vectors:
            priors = priors._replace(meanings=self._semantics.of_arrivals(first))
        return self._label(self._window.assignments(), first, priors, dense=False)

    def label_texts(self, texts: Texts, usable: Array, *, dense: bool = False) -> SlotMixtures:
        window = self._window
        # Nothing of a text is counted, so its slots and biterms are never read.
        posts = window.assignments()._replace(
            counted=np.zeros(len(texts.authors), np.uint8),
            token_starts=texts.starts,
            token_word=texts.words,
        )
        after_latest = window.after_users_last_post.values[texts.authors]
        latest_posts = np.where(texts.authors == NOBODY, -1, after_latest - 1)
        priors = self._priors(texts.authors, latest_posts, usable)
        if self._semantics and self._semantics.has_vectors:
            meanings = self._semantics.of_texts(texts.starts, texts.words, texts.encodings)
            priors = priors._replace(meanings=meanings)
        return self._label(posts, 0, priors, dense=dense)

    def _priors(self, authors: Array, latest_posts: Array, usable: Array) -> _Priors:
        config, topic_count, posts = self.config, self._counts.topic_count, self._window.posts
        shares = (topic_count / max(int(topic_count.sum()), 1)).astype(np.float32)
        sizes = shares * np.float32(self._slots.topics) + np.float32(config.empty_topic)
        boost = np.sqrt(np.maximum(np.float32(config.small_topic) / sizes, 1))
        by_author = self._author_prior(authors, topic_count) if self._author_prior else _NO_TABLE
        return _Priors(
            topic_share=shares,
            boost=np.where(usable, boost, np.float32(0)),
            by_author=by_author,
            recent_share=self._recent_share,
            recency_weight=0.0,
            meanings=_NO_MEANINGS,
            history=_History(latest_posts, posts.authors_previous_post, posts.head),
            first_member=_NO_POSITIONS,
        )

    def _label(
        self, posts: Assignments, first: int, priors: _Priors, *, dense: bool
    ) -> SlotMixtures:
        starts, width = posts.token_starts[first:], self._slots.width
        result = SlotMixtures.blank(len(starts) - 1, starts[-1] - starts[0], width if dense else 0)
        longest = (starts[1:] - starts[:-1]).max(initial=0)
        rows = np.zeros((5 + longest, width), np.float32)
        scratch = _Scratch(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5:])
        word_topic_count = self._counts.arrays().word_topic_count
        votes = np.zeros(len(starts) - 1, np.float32)
        _label_posts(posts, first, word_topic_count, priors, self.config, scratch, result, votes)
        meanings = priors.meanings if len(priors.meanings.has_centroid) else None
        may_decline = (
            bool(self._semantics) and len(self._window) >= self._confidence.least_window_posts
        )
        apply_confidence(result, votes, meanings, self._confidence, may_decline=may_decline)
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
    votes: Array,
) -> None:
    """p(k | post) ∝ (Σ_w evidence_w · sqrt(p(k | w)))², where p(k | w) ∝ n_kw · prior_k.

    Roots are summed and then squared, so a topic that suits all the words beats one that owns a
    single word. n_kw leaves out the post's own draws. `result` has a row for each post from
    `first_post` on, and so has `votes`, which receives the sum for the leading slot.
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
        raw_votes = scratch.word_count
        for slot in range(width):
            raw_votes[slot] = scratch.mixture[slot]
            scratch.mixture[slot] *= scratch.mixture[slot]
        if len(priors.meanings.has_centroid):
            _weigh_by_meaning(row, priors, config, scratch)
        _weigh_by_habit(row, posts.home_slot, priors, config, scratch)
        if len(priors.first_member):
            _hold(post, posts.home_slot[post], priors.first_member, config, scratch.mixture)
        if not _rank_slots(row, priors, scratch, result):
            continue

        best = result.slots[row, 0]
        votes[row] = raw_votes[best]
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
    mixture, prior, counts, inverse_share, _, own_draws = scratch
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
def _weigh_by_meaning(row: int, priors: _Priors, config: LabelConfig, scratch: _Scratch) -> None:
    """p(k) ∝ votes_k · exp(sharpness · sqrt(length) · cosine_k), among the slots with centroids.

    Together they keep the share that the votes gave them, so a new topic's share is its own.
    """
    mixture, meanings = scratch.mixture, priors.meanings
    if meanings.lengths[row] == 0:
        return
    sharpness = np.float32(min(config.sharpness * np.sqrt(meanings.lengths[row]), _MOST_SHARPNESS))
    before = np.float32(0)
    after = np.float32(1e-30)
    for slot in range(len(mixture)):
        if meanings.has_centroid[slot] and priors.boost[slot]:
            votes = mixture[slot] + _LEAST_VOTES
            before += votes
            votes *= scratch.prior[slot] / priors.boost[slot]
            mixture[slot] = votes * np.exp(sharpness * meanings.cosines[row, slot])
            after += mixture[slot]
    for slot in range(len(mixture)):
        if meanings.has_centroid[slot]:
            mixture[slot] *= before / after


@helper
def _weigh_by_habit(
    row: int, home_slot: Array, priors: _Priors, config: LabelConfig, scratch: _Scratch
) -> None:
    """Times the root of (the author's share of posts in the slot / the stream's)."""
    history, habit = priors.history, scratch.habit
    number = history.latest_post[row]
    if number < history.head:
        return
    for slot in range(len(habit)):
        habit[slot] = 0
    for _ in range(config.habit_posts):
        position = number - history.head
        if position < 0:
            break
        if home_slot[position] != NO_SLOT:
            habit[home_slot[position]] += _ONE
        number = history.previous_post[position]
    per_post = np.float32(1 / config.habit_prior_posts)
    for slot in range(len(habit)):
        # A slot that has only just begun must not get a lift without bound.
        inverse_share = min(scratch.inverse_share[slot], np.float32(4 * len(habit)))
        scratch.mixture[slot] *= np.sqrt(_ONE + habit[slot] * per_post * inverse_share)


@helper
def _hold(post: int, home: int, first_member: Array, config: LabelConfig, mixture: Array) -> None:
    for slot in range(len(mixture)):
        if first_member[slot] > post:
            mixture[slot] = 0
    if home != NO_SLOT:
        mixture[home] = mixture[home] * np.float32(config.hold_odds) + _LEAST_VOTES


@helper
def _rank_slots(row: int, priors: _Priors, scratch: _Scratch, result: SlotMixtures) -> bool:
    """Normalise the mixture into `result`. False if the post gets no slot."""
    mixture = scratch.mixture
    total = np.float32(0)
    for slot in range(len(mixture)):
        total += mixture[slot]
    if total <= 0:
        return False
    for slot in range(len(mixture)):
        probability = mixture[slot] / total
        if result.dense.shape[1]:
            result.dense[row, slot] = probability
        insert_ranked(result.slots, result.probabilities, row, slot, probability)
    return True
