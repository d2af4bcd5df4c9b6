"""The model's one source of chance. Its whole state is a number, so that a replay draws alike."""

import numpy as np

from ..arrays.bags import Array
from ..arrays.compiled import helper


class RandomState:
    def __init__(self, seed: int) -> None:
        self.cell = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        """(1,): a kernel reads it, draws with `uniform`, and writes it back."""

    def generator(self) -> np.random.Generator:
        """A generator for one step in NumPy."""
        self.cell += np.uint64(1)
        return np.random.default_rng(self.cell)

    def state(self) -> Array:
        return self.cell.copy()

    def restore(self, state: Array) -> None:
        self.cell[:] = state


@helper
def uniform(state: np.uint64) -> tuple[np.uint64, np.float32]:
    """The next state and a number in [0, 1): the top 24 bits of Knuth's 64-bit LCG."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.float32(np.int32(state >> np.uint64(40))) * np.float32(2.0**-24)
