"""Decide which slots of a fit to merge.

A Gibbs sampler cannot part two subjects that began in one slot. So a fit starts with spare slots,
and then merges the most alike.
"""

import numpy as np

from ..bags import Array
from ..compiled import kernel

# Above this overlap of their words, two slots are one topic however few topics that leaves.
_DUPLICATE = 0.7


def merge_slots(counts: Array, is_open: Array, wanted: int, protected: Array) -> Array:
    """Each slot's new home, so that at most `wanted` open ones remain besides the `protected`."""
    homes = np.arange(counts.shape[1])
    overlaps = np.zeros((len(homes), len(homes)))
    _add_overlaps(counts, np.empty(len(homes)), overlaps)
    sizes = overlaps.diagonal() + 1
    overlaps = overlaps / np.sqrt(np.outer(sizes, sizes))
    free = (is_open > 0) & ~protected
    while free.sum() > 1:
        pairs = np.triu(np.outer(free, free), 1)
        if free.sum() <= wanted:
            pairs &= overlaps > _DUPLICATE
        if not pairs.any():
            break
        # Ward's criterion: small or alike slots are the cheapest to merge.
        costs = np.outer(sizes, sizes) / np.add.outer(sizes, sizes) * (1 - overlaps) ** 2
        pair = np.unravel_index(np.where(pairs, costs, np.inf).argmin(), costs.shape)
        lost, kept = sorted(map(int, pair), key=sizes.__getitem__)
        merged = (sizes[kept] * overlaps[kept] + sizes[lost] * overlaps[lost]) / (sizes[kept] + sizes[lost])
        overlaps[kept] = overlaps[:, kept] = merged
        sizes[kept] += sizes[lost]
        homes[homes == lost], free[lost] = kept, False
    return homes


@kernel
def _add_overlaps(counts: Array, roots: Array, overlaps: Array) -> None:
    """Products of the counts' roots, in whole numbers so that sums are exact.

    Most words are in few slots, and a BLAS product would fight the other threads for the cores.
    """
    for word in range(len(counts)):
        for slot in range(len(roots)):
            roots[slot] = np.rint(16 * np.sqrt(np.float64(counts[word, slot]))) if counts[word, slot] else 0
        for slot in range(len(roots)):
            if roots[slot]:
                for other in range(len(roots)):
                    overlaps[slot, other] += roots[slot] * roots[other]
