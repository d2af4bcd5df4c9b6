"""Decide which slots of a refit to merge.

A Gibbs sampler cannot part two subjects that began in one slot. So a refit starts with spare slots,
and then merges the most alike.
"""

import numpy as np

from ..arrays.bags import Array
from ..arrays.compiled import kernel


def merge_targets(
    word_topic_count: Array, mergeable: Array, wanted: int, duplicate_overlap: float
) -> Array:
    """The slot that each slot goes to, so that at most `wanted` of the `mergeable` ones remain.

    Two slots whose words overlap by more than `duplicate_overlap` merge even if fewer remain.
    """
    width = word_topic_count.shape[1]
    targets = np.arange(width)
    products = np.zeros((width, width))
    _add_root_products(word_topic_count, np.empty(width), products)
    sizes = products.diagonal() + 1
    # The Bhattacharyya coefficient of each two slots' words.
    overlaps = products / np.sqrt(np.outer(sizes, sizes))
    remaining = mergeable.copy()
    while remaining.sum() > 1:
        pairs = np.triu(np.outer(remaining, remaining), 1)
        if remaining.sum() <= wanted:
            pairs &= overlaps > duplicate_overlap
        if not pairs.any():
            break
        # Ward's criterion: small or alike slots are the cheapest to merge.
        costs = np.outer(sizes, sizes) / np.add.outer(sizes, sizes) * (1 - overlaps) ** 2
        cheapest = np.unravel_index(np.where(pairs, costs, np.inf).argmin(), costs.shape)
        smaller, larger = sorted(map(int, cheapest), key=lambda slot: sizes[slot])
        weighted = sizes[larger] * overlaps[larger] + sizes[smaller] * overlaps[smaller]
        sizes[larger] += sizes[smaller]
        overlaps[larger] = overlaps[:, larger] = weighted / sizes[larger]
        targets[targets == smaller] = larger
        remaining[smaller] = False
    return targets


@kernel
def _add_root_products(word_topic_count: Array, roots: Array, products: Array) -> None:
    """products[j, k] += Σ_w sqrt(n_jw n_kw), scaled to whole numbers so that the sums are exact.

    `products` is (slots, slots), and `roots` (slots,) is scratch. Most words are in few slots, and
    a BLAS product would fight the other threads for the cores.
    """
    for word in range(len(word_topic_count)):
        for slot in range(len(roots)):
            count = word_topic_count[word, slot]
            roots[slot] = np.rint(16 * np.sqrt(np.float64(count))) if count else 0
        for slot in range(len(roots)):
            if roots[slot]:
                for other in range(len(roots)):
                    products[slot, other] += roots[slot] * roots[other]
