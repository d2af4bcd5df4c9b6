"""The Gibbs samplers, and the bookkeeping of their counts.

`counts[word, slot]` and `totals[slot]` include the item being drawn. A draw weighs every other
slot with vector code and its own slot apart, so the usual outcome, no change, writes nothing.
A `plan` has a row (sampler, first post, posts, beta) for each run of redraws; runs wrap around.
"""

from typing import Any

import numpy as np

from ..bags import Array
from ..compiled import helper, kernel
from .lanes import pick, prefetch, weigh
from .window import BITERMS, MUTED, NOBODY, WORDS

_ONE = np.float32(1)
_ZERO = np.float32(0)
# A restraint that lags by whole sweeps overshoots, and topics then take turns to swell.
_RESTRAINT_POSTS = 256
_PREFETCH_WORDS = 8


@helper
def _uniform(state: np.uint64) -> tuple[np.uint64, np.float32]:
    """Knuth's 64-bit linear congruential generator, of which only the top 24 bits are used."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.float32(np.int32(state >> np.uint64(40))) * np.float32(2.0**-24)


@helper
def _word_scale(total: int, smoothing: np.float32) -> np.float32:
    return _ONE / (np.float32(total) + smoothing)


@helper
def _biterm_scale(biterms: int, total: int, alpha: np.float32, smoothing: np.float32) -> np.float32:
    words = np.float32(total) + smoothing
    return (np.float32(biterms) + alpha) / (words * (words + _ONE))


@helper
def _draw(sums: Array, others: np.float32, own: np.float32, chance: np.float32, current: Any) -> Any:
    target = chance * (others + own)
    slot = pick(sums, target)
    # The store keeps LLVM from moving the pick behind a branch that the CPU often mispredicts.
    sums[0] = slot
    if target >= others:
        return current
    return current if slot < 0 else slot


@helper
def _restrain(appetite: Array, open_slots: Array, totals: Array, fair_share: float) -> None:
    everything = 0
    for total in totals:
        everything += total
    for slot in range(len(appetite)):
        restraint = min((fair_share * everything + 1) / (totals[slot] + 1), 1.0)
        appetite[slot] = open_slots[slot] * restraint * restraint


@kernel
def sample_joint(
    plan: Array, counted: Array,
    bounds: Array, words: Array, slots: Array,
    pair_bounds: Array, lefts: Array, rights: Array, pair_slots: Array,
    counts: Array, totals: Array, biterm_totals: Array, open_slots: Array, fair_share: float,
    word_alpha: float, biterm_alpha: float, vocabulary: int, scratch: Array, random: Array,
) -> None:  # fmt: skip
    """Extended LDA over words and IBTM over biterms.

    `open_slots` has a row for each. A slot with over `fair_share` of the counts has its chances
    scaled down; at 1 this is the model as published. `grown` is the `scale` that each slot will have
    with one more item, so that the next draw need not wait for a division.
    """
    scale, sums, in_post, appetite, grown = scratch[0], scratch[1], scratch[2:3], scratch[3], scratch[4]
    state, size = random[0], len(counted)
    for run in range(len(plan)):
        sampler, post = int(plan[run, 0]), int(plan[run, 1]) - 1
        beta, smoothing = np.float32(plan[run, 3]), np.float32(plan[run, 3] * vocabulary)
        alpha = np.float32(word_alpha if sampler == WORDS else biterm_alpha)
        for step in range(int(plan[run, 2])):
            if step % _RESTRAINT_POSTS == 0:
                _restrain(appetite, open_slots[sampler - 1], totals, fair_share)
                for slot in range(len(scale)):
                    total, biterms = totals[slot], biterm_totals[slot]
                    if sampler == WORDS:
                        scale[slot] = appetite[slot] * _word_scale(total, smoothing)
                        grown[slot] = appetite[slot] * _word_scale(total + 1, smoothing)
                    else:
                        scale[slot] = appetite[slot] * _biterm_scale(biterms, total, alpha, smoothing)
                        grown[slot] = appetite[slot] * _biterm_scale(biterms + 1, total + 2, alpha, smoothing)
            post = post + 1 if post + 1 < size else 0
            if counted[post] & sampler == 0:
                continue
            first, end = bounds[post] - bounds[0], bounds[post + 1] - bounds[0]
            if sampler == WORDS:
                for token in range(first, end):
                    if slots[token] >= 0:
                        in_post[0, slots[token]] += _ONE
                for token in range(first, end):
                    prefetch(counts, words[np.uint64(min(token + _PREFETCH_WORDS, len(words) - 1))])
                    word, old = (np.uint64(words[np.uint64(token)]), np.int64(slots[np.uint64(token)]))
                    if old == MUTED:
                        continue
                    was, own = np.uint64(old), _ZERO
                    others = weigh(sums, in_post, 0, alpha, counts, word, beta, scale, old)
                    if old >= 0:
                        own = (in_post[0, was] - _ONE + alpha) * (counts[word, was] - _ONE + beta)
                        own *= appetite[was] * _word_scale(totals[was] - 1, smoothing)
                    state, chance = _uniform(state)
                    new = _draw(sums, others, own, chance, old)
                    if new == old:
                        continue
                    if old >= 0:
                        in_post[0, was] -= _ONE
                        counts[word, was] -= _ONE
                        totals[was] -= 1
                        grown[was], scale[was] = scale[was], appetite[was] * _word_scale(totals[was], smoothing)
                    now = np.uint64(new)
                    in_post[0, now] += _ONE
                    counts[word, now] += _ONE
                    totals[now] += 1
                    scale[now], grown[now] = grown[now], appetite[now] * _word_scale(totals[now] + 1, smoothing)
                    slots[np.uint64(token)] = new
                for slot in range(len(scale)):
                    in_post[0, slot] = _ZERO
                continue
            if post + 1 < size:
                for token in range(end, bounds[post + 2] - bounds[0]):
                    prefetch(counts, words[np.uint64(token)])
            for place in range(pair_bounds[post] - pair_bounds[0], pair_bounds[post + 1] - pair_bounds[0]):
                pair = np.uint64(place)
                left = np.uint64(words[np.uint64(first + lefts[pair])])
                right = np.uint64(words[np.uint64(first + rights[pair])])
                old = np.int64(pair_slots[pair])
                was, own, without = np.uint64(old), _ZERO, _ZERO
                others = weigh(sums, counts, left, beta, counts, right, beta, scale, old)
                if old >= 0:
                    without = appetite[was] * _biterm_scale(biterm_totals[was] - 1, totals[was] - 2, alpha, smoothing)
                    own = (counts[left, was] - _ONE + beta) * (counts[right, was] - _ONE + beta) * without
                state, chance = _uniform(state)
                new = _draw(sums, others, own, chance, old)
                if new == old:
                    continue
                if old >= 0:
                    counts[left, was] -= _ONE
                    counts[right, was] -= _ONE
                    totals[was] -= 2
                    biterm_totals[was] -= 1
                    grown[was], scale[was] = scale[was], without
                now = np.uint64(new)
                counts[left, now] += _ONE
                counts[right, now] += _ONE
                totals[now] += 2
                biterm_totals[now] += 1
                scale[now] = grown[now]
                grown[now] = appetite[now] * _biterm_scale(biterm_totals[now] + 1, totals[now] + 2, alpha, smoothing)
                pair_slots[pair] = new
    random[0] = state


@kernel
def sample_user_graph(
    plan: Array, counted: Array, bounds: Array, words: Array, slots: Array,
    authors: Array, vias: Array, neighbours: Array, ties: Array, borrowed: Array,
    interests: Array, interest_totals: Array, counts: Array, totals: Array, open_slots: Array,
    user_alpha: float, own_gamma: float, tie_gamma: float, vocabulary: int,
    scratch: Array, random: Array,
) -> None:  # fmt: skip
    """Each word's latent user, then its topic. A post with no author is its own user.

    `vias[token]` is the latent user's place in `neighbours[author]`, where place 0 is the author.
    `borrowed[author, place]` is the paper's n_au and `interests[user, slot]` its n_uk.
    """
    scale, sums, in_post, running = scratch[0], scratch[1], scratch[2:3], scratch[3]
    state, size, alpha = random[0], len(counted), np.float32(user_alpha)
    all_alphas = _ZERO
    for slot in range(len(scale)):
        all_alphas += alpha * open_slots[slot]
    for run in range(len(plan)):
        post = int(plan[run, 1]) - 1
        beta, smoothing = np.float32(plan[run, 3]), np.float32(plan[run, 3] * vocabulary)
        for slot in range(len(scale)):
            scale[slot] = open_slots[slot] * _word_scale(totals[slot], smoothing)
        for _ in range(int(plan[run, 2])):
            post = post + 1 if post + 1 < size else 0
            if counted[post] == 0:
                continue
            first, end, author = (bounds[post] - bounds[0], bounds[post + 1] - bounds[0], authors[post])
            places, per_tie = 1, _ZERO
            if author == NOBODY:
                for token in range(first, end):
                    if slots[token] >= 0:
                        in_post[0, slots[token]] += _ONE
            else:
                while places < ties.shape[1] and ties[author, places] > 0:
                    per_tie += ties[author, places]
                    places += 1
                per_tie = np.float32(tie_gamma) / max(per_tie, np.float32(1e-9))
            for token in range(first, end):
                prefetch(counts, words[min(token + 4, len(words) - 1)])
                word, old, via, user = (words[token], np.int64(slots[token]), int(vias[token]) + 0, 0)
                if old == MUTED:
                    continue
                if author != NOBODY:
                    via = via if old >= 0 else 0
                    user = neighbours[author, via] if via else author
                    if old >= 0:
                        borrowed[author, via] -= 1
                        interests[user, old] -= _ONE
                        interest_totals[user] -= 1
                    if places > 1:
                        weight = _ZERO
                        for place in range(places):
                            user = neighbours[author, place] if place else author
                            share = ties[author, place] * per_tie if place else np.float32(own_gamma)
                            share += np.float32(borrowed[author, place])
                            if old >= 0:
                                share *= interests[user, old] + alpha
                                share /= np.float32(interest_totals[user]) + all_alphas
                            weight += share
                            running[place] = weight
                        state, chance = _uniform(state)
                        via = 0
                        for place in range(places - 1):
                            via += running[place] <= chance * weight
                        user = neighbours[author, via] if via else author
                    others = weigh(sums, interests, user, alpha, counts, word, beta, scale, old)
                    own = interests[user, old] + alpha
                else:
                    if old >= 0:
                        in_post[0, old] -= _ONE
                    others = weigh(sums, in_post, 0, alpha, counts, word, beta, scale, old)
                    own = in_post[0, old] + alpha
                own *= (counts[word, old] - _ONE + beta) * _word_scale(totals[old] - 1, smoothing)
                state, chance = _uniform(state)
                new = _draw(sums, others, own if old >= 0 else _ZERO, chance, old)
                if new < 0:
                    continue
                if new != old:
                    if old >= 0:
                        counts[word, old] -= _ONE
                        totals[old] -= 1
                        scale[old] = _word_scale(totals[old], smoothing)
                    counts[word, new] += _ONE
                    totals[new] += 1
                    scale[new] = _word_scale(totals[new], smoothing)
                    slots[token] = new
                if author == NOBODY:
                    in_post[0, new] += _ONE
                else:
                    vias[token] = via
                    borrowed[author, via] += 1
                    interests[user, new] += _ONE
                    interest_totals[user] += 1
            if author == NOBODY:
                for token in range(first, end):
                    in_post[0, slots[token]] = _ZERO
    random[0] = state


@kernel
def count_posts(
    posts: Array, sign: int, parts: int, counted: Array,
    bounds: Array, words: Array, slots: Array,
    pair_bounds: Array, lefts: Array, rights: Array, pair_slots: Array,
    counts: Array, totals: Array, biterm_totals: Array,
) -> None:  # fmt: skip
    """Add (`sign` 1) or withdraw (-1) what is assigned in those `parts` of `posts`."""
    step = np.float32(sign)
    for post in posts:
        first = bounds[post] - bounds[0]
        if counted[post] & parts & WORDS:
            for token in range(first, bounds[post + 1] - bounds[0]):
                if slots[token] >= 0:
                    counts[words[token], slots[token]] += step
                    totals[slots[token]] += sign
        if counted[post] & parts & BITERMS:
            for pair in range(pair_bounds[post] - pair_bounds[0], pair_bounds[post + 1] - pair_bounds[0]):
                slot = pair_slots[pair]
                if slot >= 0:
                    counts[words[first + lefts[pair]], slot] += step
                    counts[words[first + rights[pair]], slot] += step
                    totals[slot] += 2 * sign
                    biterm_totals[slot] += sign


@kernel
def pair_up(places: Array, bounds: Array, quotas: Array, lefts: Array, rights: Array, random: Array) -> None:
    """Choose each post's biterms in rounds that pair every word with the one a stride away.

    `places[bounds[post]:bounds[post + 1]]` are the positions in the post of the words to pair.
    A full quota gives every pair once. A smaller one starts at a random stride.
    """
    state, pair = random[0], 0
    for post in range(len(quotas)):
        first, size, left = bounds[post], bounds[post + 1] - bounds[post], 0
        state, chance = _uniform(state)
        stride = 1 if 2 * quotas[post] == size * (size - 1) else 1 + int(chance * ((size - 1) // 2))
        for _ in range(quotas[post]):
            right = left + stride
            lefts[pair], rights[pair] = places[first + left], places[first + (right - size if right >= size else right)]
            pair += 1
            left += 1
            if left == size or 2 * stride == size and left == stride:
                left, stride = 0, stride % (size // 2) + 1
    random[0] = state
