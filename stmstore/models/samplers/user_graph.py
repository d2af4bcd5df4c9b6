"""The user graph topic model's sampler: each token's latent user, and then its topic."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array
from ...arrays.compiled import helper, kernel
from ...arrays.simd import prefetch, weigh
from ..counts import CountArrays, TopicCounts
from ..randomness import RandomState, uniform
from ..slots import TopicSlots
from ..user_graph import UserGraph
from ..user_graph_kernels import GraphArrays, latent_user_of
from ..window import MUTED, NOBODY, UNASSIGNED, WORDS, Assignments, Window
from .base import ONE, ZERO, Scratch, Sweep, as_array, draw, scale_slot, sweep_at, word_scale

# About as many draws as a load from memory takes.
_PREFETCH_TOKENS = 4


class _Priors(NamedTuple):
    alpha: np.float32
    author_gamma: np.float32
    neighbours_gamma: np.float32
    home_odds: np.float32
    vocabulary_size: int
    open_slots: Array
    """(slots,)"""


class UserGraphSampler:
    def __init__(
        self,
        graph: UserGraph,
        window: Window,
        slots: TopicSlots,
        counts: TopicCounts,
        random: RandomState,
    ) -> None:
        self._graph = graph
        self._window = window
        self._slots = slots
        self._counts = counts
        self._random = random
        self._scratch = Scratch.of(slots.width)

    @property
    def beta(self) -> float:
        return self._graph.config.beta

    def rejuvenation_rates(self) -> Mapping[int, float]:
        return {WORDS: self._graph.config.word_rate}

    def admit(self, first: int) -> None:
        no_biterms = np.zeros(len(self._window) - first, np.int64)
        self._window.biterms.extend(no_biterms, left=0, right=0, slot=UNASSIGNED)

    def run(self, sweeps: Sequence[Sweep]) -> None:
        config = self._graph.config
        priors = _Priors(
            np.float32(config.alpha),
            np.float32(config.author_gamma),
            np.float32(config.neighbours_gamma),
            np.float32(config.home_odds),
            len(self._window.words),
            self._slots.is_open,
        )
        sample_user_graph(
            as_array(sweeps),
            self._window.assignments(),
            self._counts.arrays(),
            self._graph.arrays(),
            priors,
            self._scratch,
            self._random.cell,
        )


class _SweepPriors(NamedTuple):
    alpha: np.float32
    total_alpha: np.float32
    """Kα"""
    beta: np.float32
    total_beta: np.float32
    """Vβ"""
    author_gamma: np.float32
    neighbours_gamma: np.float32


@kernel
def sample_user_graph(
    sweeps: Array,
    window: Assignments,
    counts: CountArrays,
    graph: GraphArrays,
    priors: _Priors,
    scratch: Scratch,
    random: Array,
) -> None:
    """Run the `sweeps`. The tokens, both sets of counts and `random` are changed in place."""
    state = random[0]
    total_alpha = ZERO
    for is_open in priors.open_slots:
        total_alpha += priors.alpha * is_open
    for row in range(len(sweeps)):
        sweep = sweep_at(sweeps, row)
        now = _SweepPriors(
            priors.alpha,
            total_alpha,
            np.float32(sweep.beta),
            np.float32(sweep.beta * priors.vocabulary_size),
            priors.author_gamma,
            priors.neighbours_gamma,
        )
        for slot in range(len(scratch.scale)):
            scale = word_scale(counts.topic_count[slot], now.total_beta)
            scratch.slot_factor[slot] = priors.open_slots[slot]
            scratch.scale[slot] = scratch.slot_factor[slot] * scale
        post = sweep.first_post - 1
        for _ in range(sweep.posts):
            post = post + 1 if post + 1 < len(window.counted) else 0
            if window.counted[post] == 0:
                continue
            scale_slot(window.home_slot[post], priors.home_odds, scratch)
            if graph.post_author[post] == NOBODY:
                state = _sample_anonymous_post(post, window, counts, now, scratch, state)
            else:
                state = _sample_post(post, window, counts, graph, now, scratch, state)
            scale_slot(window.home_slot[post], ONE / priors.home_odds, scratch)
    random[0] = state


@helper
def _sample_post(
    post: int,
    window: Assignments,
    counts: CountArrays,
    graph: GraphArrays,
    priors: _SweepPriors,
    scratch: Scratch,
    state: np.uint64,
) -> np.uint64:
    author = graph.post_author[post]
    candidates = 1
    total_weight = ZERO
    while candidates < graph.edge_weight.shape[1] and graph.edge_weight[author, candidates] > 0:
        total_weight += graph.edge_weight[author, candidates]
        candidates += 1
    gamma_per_weight = priors.neighbours_gamma / max(total_weight, np.float32(1e-9))

    first = window.token_starts[post] - window.token_starts[0]
    end = window.token_starts[post + 1] - window.token_starts[0]
    for token in range(first, end):
        old = np.int64(window.token_slot[token])
        if old == MUTED:
            continue
        neighbour = np.int64(graph.token_latent_user[token]) if old >= 0 else np.int64(0)
        user = latent_user_of(graph, author, neighbour)
        if old >= 0:
            graph.author_neighbour_count[author, neighbour] -= 1
            graph.user_topic_count[user, old] -= ONE
            graph.user_count[user] -= 1
        if candidates > 1:
            state, chance = uniform(state)
            neighbour = _draw_neighbour(
                author, candidates, gamma_per_weight, old, graph, priors, scratch, chance
            )
            user = latent_user_of(graph, author, neighbour)
        state, chance = uniform(state)
        new = _draw_topic(
            token, graph.user_topic_count, user, window, counts, priors, scratch, chance
        )
        if new >= 0:
            graph.token_latent_user[token] = neighbour
            graph.author_neighbour_count[author, neighbour] += 1
            graph.user_topic_count[user, new] += ONE
            graph.user_count[user] += 1
    return state


@helper
def _sample_anonymous_post(
    post: int,
    window: Assignments,
    counts: CountArrays,
    priors: _SweepPriors,
    scratch: Scratch,
    state: np.uint64,
) -> np.uint64:
    """A post with no author is its own user, as in LDA."""
    doc_topic_count = scratch.doc_topic_count
    first = window.token_starts[post] - window.token_starts[0]
    end = window.token_starts[post + 1] - window.token_starts[0]
    for token in range(first, end):
        if window.token_slot[token] >= 0:
            doc_topic_count[0, window.token_slot[token]] += ONE
    for token in range(first, end):
        old = window.token_slot[token]
        if old == MUTED:
            continue
        if old >= 0:
            doc_topic_count[0, old] -= ONE
        state, chance = uniform(state)
        new = _draw_topic(token, doc_topic_count, 0, window, counts, priors, scratch, chance)
        if new >= 0:
            doc_topic_count[0, new] += ONE
    for token in range(first, end):
        doc_topic_count[0, window.token_slot[token]] = ZERO
    return state


@helper
def _draw_neighbour(
    author: int,
    candidates: int,
    gamma_per_weight: np.float32,
    slot: np.int64,
    graph: GraphArrays,
    priors: _SweepPriors,
    scratch: Scratch,
    chance: np.float32,
) -> np.int64:
    """p(u) ∝ (n_au + γ_au)(n_uk + α) / (n_u + Kα), where k is the token's `slot`, if it has one."""
    running_total = scratch.neighbour_sums
    total = ZERO
    for neighbour in range(candidates):
        user = latent_user_of(graph, author, neighbour)
        weight = (
            graph.edge_weight[author, neighbour] * gamma_per_weight
            if neighbour
            else priors.author_gamma
        )
        weight += np.float32(graph.author_neighbour_count[author, neighbour])
        if slot >= 0:
            weight *= graph.user_topic_count[user, slot] + priors.alpha
            weight /= np.float32(graph.user_count[user]) + priors.total_alpha
        total += weight
        running_total[neighbour] = total
    chosen = np.int64(0)
    for neighbour in range(candidates - 1):
        if running_total[neighbour] <= chance * total:
            chosen += 1
    return chosen


@helper
def _draw_topic(
    token: int,
    user_topic_count: Array,
    user: int,
    window: Assignments,
    counts: CountArrays,
    priors: _SweepPriors,
    scratch: Scratch,
    chance: np.float32,
) -> int:
    """p(k) ∝ (n_uk + α)(n_kw + β) / (n_k + Vβ). The caller has taken the token out of n_uk."""
    word_topic_count, topic_count, _ = counts
    alpha, beta, total_beta = priors.alpha, priors.beta, priors.total_beta
    words = window.token_word
    prefetch(word_topic_count, words[min(token + _PREFETCH_TOKENS, len(words) - 1)])
    word = words[token]
    old = np.int64(window.token_slot[token])

    others = weigh(
        scratch.lane_sums,
        user_topic_count,
        user,
        alpha,
        word_topic_count,
        word,
        beta,
        scratch.scale,
        old,
    )
    own = ZERO
    if old >= 0:
        own = user_topic_count[user, old] + alpha
        own *= word_topic_count[word, old] - ONE + beta
        own *= scratch.slot_factor[old] * word_scale(topic_count[old] - 1, total_beta)
    new: int = draw(scratch.lane_sums, others, own, chance, old)
    if new == old:
        return new

    if old >= 0:
        word_topic_count[word, old] -= ONE
        topic_count[old] -= 1
        scratch.scale[old] = scratch.slot_factor[old] * word_scale(topic_count[old], total_beta)
    word_topic_count[word, new] += ONE
    topic_count[new] += 1
    scratch.scale[new] = scratch.slot_factor[new] * word_scale(topic_count[new], total_beta)
    window.token_slot[token] = new
    return new
