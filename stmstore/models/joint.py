"""Extended LDA and IBTM over one table of word counts, so that a topic is the same to both."""

from collections.abc import Sequence

import numpy as np

from ..bags import Array
from . import kernels
from .stream import StreamModel
from .terms import Recipe, Run
from .window import BITERMS, MUTED, UNASSIGNED, WORDS, Batch

_BETA = 0.21
_MOST_SMOOTHING = 9000
_TIMES_THE_MEAN = 2
_ALWAYS_ALLOWED = 0.035
_LEAST_QUOTA = 21
_BITERMS_PER_WORD = 1.5
# IBTM's alpha as a share of the mean topic, which keeps small topics from dying out.
_EVENNESS = 0.05


class JointModel(StreamModel):
    def __init__(self, recipe: Recipe, slots: int | None = None) -> None:
        super().__init__(recipe, slots)
        self.alpha = recipe.alpha or 0.2
        self.redraws = {WORDS: 12, BITERMS: 22}

    @property
    def beta(self) -> float:
        """A high beta makes better topics, until its sum over the vocabulary drowns the small ones."""
        return self.recipe.beta or min(_BETA, _MOST_SMOOTHING / max(len(self.window.words), 1))

    def _quotas(self, sizes: Array) -> Array:
        """Long posts would otherwise make most of the biterms."""
        most = np.maximum(_LEAST_QUOTA, (_BITERMS_PER_WORD * sizes).astype(int))
        return np.minimum(sizes * (sizes - 1) // 2, most)  # type: ignore[no-any-return]

    def _open_slots(self) -> Array:
        """The slots that words may take, and those that biterms may."""
        return np.array([self.open, self.open], np.float32)

    def _fair_share(self) -> float:
        """Left alone, the largest topic of a long stream swallows the rest. So past a share it is held back."""
        if not self.recipe.adaptive:
            return 1.0
        in_use = max(int(np.count_nonzero(self.topics.ids)), int(np.count_nonzero(self._substantial())), 1)
        return max(_TIMES_THE_MEAN / in_use, _ALWAYS_ALLOWED)

    def _admit(self, batch: Batch, first: int) -> None:
        tokens, starts = self.window.tokens, batch.words.starts
        heard = (tokens["slot"][tokens.span(first, len(self.window))] != MUTED).nonzero()[0]
        bounds = heard.searchsorted(starts)
        sizes = bounds[1:] - bounds[:-1]
        quotas = self._quotas(sizes) * (self.window.posts["counted"][first:] > 0)
        lefts, rights = np.empty((2, quotas.sum()), np.uint8)
        kernels.pair_up(heard - starts[:-1].repeat(sizes), bounds, quotas, lefts, rights, self.random)
        self.window.biterms.extend(quotas, left=lefts, right=rights, slot=UNASSIGNED)

    def redraw(self, plan: Sequence[Run]) -> None:
        biterm_alpha = self.recipe.alpha or 1 + _EVENNESS * len(self.window.biterms) / self.recipe.topics
        kernels.sample_joint(
            np.array(plan, np.float64).reshape(-1, 4), *self.window.assignments(),
            self.counts, self.totals, self.biterm_totals, self._open_slots(), self._fair_share(),
            self.alpha, biterm_alpha, len(self.window.words), self._scratch, self.random,
        )  # fmt: skip
