"""The draws of extended LDA and IBTM, and the choice of biterms.

Indexes are cast to unsigned, which spares each one Numba's check for a negative index.
"""

from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array
from ...arrays.compiled import helper, kernel
from ...arrays.simd import prefetch, weigh
from ..counts import CountArrays
from ..randomness import uniform
from ..window import MUTED, WORDS, Assignments
from .base import ONE, ZERO, Scratch, draw, scale_slot, sweep_at, word_scale

# A size penalty that lags by whole sweeps overshoots, and topics then take turns to swell.
_POSTS_PER_PENALTY = 256
# About as many draws as a load from memory takes.
_PREFETCH_TOKENS = 8


class JointPriors(NamedTuple):
    word_alpha: float
    biterm_alpha: float
    vocabulary_size: int
    size_cap: float
    """A slot with over this share of the counts has its weight scaled down. 1 is as published."""
    home_odds: np.float32
    """The factor for the home slot of the post in hand."""
    open_slots: Array
    """(2, slots): 1 where words may go, and where biterms may."""


class _SweepPriors(NamedTuple):
    alpha: np.float32
    beta: np.float32
    total_beta: np.float32
    """Vβ"""


@kernel
def sample_joint(
    sweeps: Array,
    window: Assignments,
    counts: CountArrays,
    priors: JointPriors,
    scratch: Scratch,
    random: Array,
) -> None:
    """Run the `sweeps`, changing the window's slots, the counts and the `random` state in place."""
    state = random[0]
    window_posts = len(window.counted)
    for row in range(len(sweeps)):
        sweep = sweep_at(sweeps, row)
        now = _SweepPriors(
            np.float32(priors.word_alpha if sweep.unit == WORDS else priors.biterm_alpha),
            np.float32(sweep.beta),
            np.float32(sweep.beta * priors.vocabulary_size),
        )
        post = sweep.first_post - 1
        for step in range(sweep.posts):
            if step % _POSTS_PER_PENALTY == 0:
                _set_scales(sweep.unit, counts, priors, now, scratch)
            post = post + 1 if post + 1 < window_posts else 0
            if window.counted[post] & sweep.unit == 0:
                continue
            scale_slot(window.home_slot[post], priors.home_odds, scratch)
            if sweep.unit == WORDS:
                state = _sample_words(post, window, counts, now, scratch, state)
            else:
                state = _sample_biterms(post, window, counts, now, scratch, state)
            scale_slot(window.home_slot[post], ONE / priors.home_odds, scratch)
    random[0] = state


@helper
def _biterm_scale(biterm_count: int, topic_count: int, priors: _SweepPriors) -> np.float32:
    """(m_k + α) / ((n_k + Vβ)(n_k + Vβ + 1))"""
    words = np.float32(topic_count) + priors.total_beta
    return (np.float32(biterm_count) + priors.alpha) / (words * (words + ONE))


@helper
def _set_scales(
    unit: int, counts: CountArrays, priors: JointPriors, now: _SweepPriors, scratch: Scratch
) -> None:
    all_counts = 0
    for count in counts.topic_count:
        all_counts += count
    for slot in range(len(scratch.scale)):
        count = counts.topic_count[slot]
        biterms = counts.topic_biterm_count[slot]
        excess = min((priors.size_cap * all_counts + 1) / (count + 1), 1.0)
        scratch.slot_factor[slot] = priors.open_slots[unit - WORDS, slot] * excess * excess
        penalty = scratch.slot_factor[slot]
        if unit == WORDS:
            scratch.scale[slot] = penalty * word_scale(count, now.total_beta)
            scratch.next_scale[slot] = penalty * word_scale(count + 1, now.total_beta)
        else:
            scratch.scale[slot] = penalty * _biterm_scale(biterms, count, now)
            scratch.next_scale[slot] = penalty * _biterm_scale(biterms + 1, count + 2, now)


@helper
def _sample_words(
    post: int,
    window: Assignments,
    counts: CountArrays,
    priors: _SweepPriors,
    scratch: Scratch,
    state: np.uint64,
) -> np.uint64:
    """Extended LDA: p(k) ∝ (n_dk + α)(n_kw + β) / (n_k + Vβ), for each token of one post."""
    word_topic_count, topic_count, _ = counts
    scale, next_scale, penalty, lane_sums, _, doc_topic_count = scratch
    alpha, beta, total_beta = priors
    words, slots = window.token_word, window.token_slot
    first = window.token_starts[post] - window.token_starts[0]
    end = window.token_starts[post + 1] - window.token_starts[0]

    for token in range(first, end):
        if slots[token] >= 0:
            doc_topic_count[0, slots[token]] += ONE
    for token in range(first, end):
        prefetch(word_topic_count, words[np.uint64(min(token + _PREFETCH_TOKENS, len(words) - 1))])
        word = np.uint64(words[np.uint64(token)])
        old_slot = np.int64(slots[np.uint64(token)])
        if old_slot == MUTED:
            continue
        old = np.uint64(old_slot)

        others = weigh(
            lane_sums, doc_topic_count, 0, alpha, word_topic_count, word, beta, scale, old_slot
        )
        own = ZERO
        if old_slot >= 0:
            own = (doc_topic_count[0, old] - ONE + alpha) * (
                word_topic_count[word, old] - ONE + beta
            )
            own *= penalty[old] * word_scale(topic_count[old] - 1, total_beta)
        state, chance = uniform(state)
        new_slot = draw(lane_sums, others, own, chance, old_slot)
        if new_slot == old_slot:
            continue

        if old_slot >= 0:
            doc_topic_count[0, old] -= ONE
            word_topic_count[word, old] -= ONE
            topic_count[old] -= 1
            next_scale[old] = scale[old]
            scale[old] = penalty[old] * word_scale(topic_count[old], total_beta)
        new = np.uint64(new_slot)
        doc_topic_count[0, new] += ONE
        word_topic_count[word, new] += ONE
        topic_count[new] += 1
        scale[new] = next_scale[new]
        next_scale[new] = penalty[new] * word_scale(topic_count[new] + 1, total_beta)
        slots[np.uint64(token)] = new_slot
    for slot in range(len(scale)):
        doc_topic_count[0, slot] = ZERO
    return state


@helper
def _sample_biterms(
    post: int,
    window: Assignments,
    counts: CountArrays,
    priors: _SweepPriors,
    scratch: Scratch,
    state: np.uint64,
) -> np.uint64:
    """IBTM: p(k) ∝ (m_k + α)(n_kw1 + β)(n_kw2 + β) / ((n_k + Vβ)(n_k + Vβ + 1)), for one post."""
    word_topic_count, topic_count, biterm_count = counts
    scale, next_scale, penalty, lane_sums, _, _ = scratch
    beta = priors.beta
    words, token_starts = window.token_word, window.token_starts
    first_token = token_starts[post] - token_starts[0]
    first = window.biterm_starts[post] - window.biterm_starts[0]
    end = window.biterm_starts[post + 1] - window.biterm_starts[0]

    if post + 1 < len(window.counted):
        next_posts_end = token_starts[post + 2] - token_starts[0]
        for token in range(token_starts[post + 1] - token_starts[0], next_posts_end):
            prefetch(word_topic_count, words[np.uint64(token)])
    for row in range(first, end):
        biterm = np.uint64(row)
        left = np.uint64(words[np.uint64(first_token + window.biterm_left[biterm])])
        right = np.uint64(words[np.uint64(first_token + window.biterm_right[biterm])])
        old_slot = np.int64(window.biterm_slot[biterm])
        old = np.uint64(old_slot)

        others = weigh(
            lane_sums, word_topic_count, left, beta, word_topic_count, right, beta, scale, old_slot
        )
        own = ZERO
        scale_without = ZERO
        if old_slot >= 0:
            scale_without = penalty[old] * _biterm_scale(
                biterm_count[old] - 1, topic_count[old] - 2, priors
            )
            left_weight = word_topic_count[left, old] - ONE + beta
            right_weight = word_topic_count[right, old] - ONE + beta
            own = left_weight * right_weight * scale_without
        state, chance = uniform(state)
        new_slot = draw(lane_sums, others, own, chance, old_slot)
        if new_slot == old_slot:
            continue

        if old_slot >= 0:
            word_topic_count[left, old] -= ONE
            word_topic_count[right, old] -= ONE
            topic_count[old] -= 2
            biterm_count[old] -= 1
            next_scale[old] = scale[old]
            scale[old] = scale_without
        new = np.uint64(new_slot)
        word_topic_count[left, new] += ONE
        word_topic_count[right, new] += ONE
        topic_count[new] += 2
        biterm_count[new] += 1
        scale[new] = next_scale[new]
        next_scale[new] = penalty[new] * _biterm_scale(
            biterm_count[new] + 1, topic_count[new] + 2, priors
        )
        window.biterm_slot[biterm] = new_slot
    return state


@kernel
def choose_biterms(
    positions: Array, starts: Array, quotas: Array, lefts: Array, rights: Array, random: Array
) -> None:
    """Pair each post's tokens in rounds, each of which joins every token to the one a stride away.

    `positions[starts[post]:starts[post + 1]]` are the tokens to pair, by their place in the post.
    `quotas` is (posts,), and `lefts` and `rights` (quotas.sum(),) receive the pairs. A full quota
    gives every pair once. A smaller one starts at a random stride.
    """
    state = random[0]
    biterm = 0
    for post in range(len(quotas)):
        first = starts[post]
        size = starts[post + 1] - first
        state, chance = uniform(state)
        takes_all = 2 * quotas[post] == size * (size - 1)
        stride = 1 if takes_all else 1 + int(chance * ((size - 1) // 2))
        left = 0
        for _ in range(quotas[post]):
            right = left + stride
            if right >= size:
                right -= size
            lefts[biterm] = positions[first + left]
            rights[biterm] = positions[first + right]
            biterm += 1
            left += 1
            # A stride of half the post meets each pair from both ends, so its round is half as
            # long.
            if left == size or (2 * stride == size and left == stride):
                left = 0
                stride = stride % (size // 2) + 1
    random[0] = state
