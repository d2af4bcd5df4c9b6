"""What a sampler must do, and the draw that the samplers' kernels share.

Kernels leave the item being drawn in the counts. A draw weighs every other slot with vector code
and the item's own slot apart, so that the usual outcome, no change, writes nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...arrays.bags import Array
from ...arrays.columns import aligned_zeros
from ...arrays.compiled import helper
from ...arrays.simd import pick

ONE = np.float32(1)
ZERO = np.float32(0)


class Sweep(NamedTuple):
    """One run of Gibbs draws over consecutive posts. It wraps around the window's end."""

    unit: int
    """WORDS or BITERMS"""
    first_post: int
    posts: int
    beta: float


class Sampler(Protocol):
    """It keeps no state: what it draws goes into the window and the counts."""

    @property
    def beta(self) -> float:
        """The prior on a topic's words."""

    def rejuvenation_rates(self) -> Mapping[int, float]:
        """For each unit that it samples, how many posts of the window to resample per arrival."""

    def admit(self, first: int) -> None:
        """Give the window's posts from `first` on their biterms, even if they get none."""

    def run(self, sweeps: Sequence[Sweep]) -> None:
        """Resample, in one kernel call so that the GIL is given up once."""


class Scratch(NamedTuple):
    """Working space, since kernels cannot allocate. Each array is (slots,) unless it says so."""

    scale: Array
    """The part of each slot's weight that does not depend on the word."""
    next_scale: Array
    """The `scale` with one more item, so that the next draw need not wait for a division."""
    slot_factor: Array
    """What priors other than α multiply each slot's weight by. It is 0 for a closed slot."""
    lane_sums: Array
    neighbour_sums: Array
    doc_topic_count: Array
    """(1, slots): n_dk of the post in hand."""

    @classmethod
    def of(cls, slots: int) -> Scratch:
        rows = aligned_zeros((6, slots), np.float32)
        return cls(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5:])


def as_array(sweeps: Sequence[Sweep]) -> Array:
    """(sweeps, 4), for a kernel to read with `sweep_at`."""
    return np.array(sweeps, np.float64).reshape(-1, len(Sweep._fields))


@helper
def sweep_at(sweeps: Array, row: int) -> Sweep:
    return Sweep(int(sweeps[row, 0]), int(sweeps[row, 1]), int(sweeps[row, 2]), sweeps[row, 3])


@helper
def scale_slot(slot: int, factor: np.float32, scratch: Scratch) -> None:
    """Multiply the weight of a slot in the draws to come. A power of two is undone exactly."""
    if slot >= 0:
        scratch.slot_factor[slot] *= factor
        scratch.scale[slot] *= factor
        scratch.next_scale[slot] *= factor


@helper
def word_scale(topic_count: int, total_beta: np.float32) -> np.float32:
    """1 / (n_k + Vβ)"""
    return ONE / (np.float32(topic_count) + total_beta)


@helper
def draw(
    lane_sums: Array, others: np.float32, own: np.float32, chance: np.float32, old: Any
) -> Any:
    """The new slot. `own` is the `old` one's weight, and `others` the sum that `weigh` gave."""
    target = chance * (others + own)
    slot = pick(lane_sums, target)
    # This write keeps LLVM from moving the pick behind a branch that the CPU often mispredicts.
    lane_sums[0] = slot
    if target >= others:
        return old
    return old if slot < 0 else slot
