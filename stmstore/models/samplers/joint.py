"""Extended LDA and IBTM over one table of word counts, so that a topic is the same to both."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array
from ..counts import TopicCounts
from ..randomness import RandomState
from ..slots import TopicSlots
from ..window import BITERMS, MUTED, UNASSIGNED, WORDS, Window
from .base import Scratch, Sweep, as_array
from .joint_kernels import JointPriors, choose_biterms, sample_joint


class SizeCap(NamedTuple):
    """Left alone, the largest topic of a long stream swallows the rest."""

    times_the_mean: float = 2
    """A topic with more than this many times the mean share of the counts is held back."""
    always_allowed: float = 0.035
    """A share that no topic is held under, since with many topics the mean is tiny."""


class JointConfig(NamedTuple):
    alpha: float | None = None
    """The user's own α, which replaces both of those below."""
    beta: float | None = None
    """The user's own β."""
    word_alpha: float = 0.2
    """α of LDA. It is low, since a short post has one or two topics."""
    biterm_alpha_share: float = 0.05
    """α of IBTM is 1 plus this share of the mean topic's biterms, so small topics survive."""
    largest_beta: float = 0.21
    """A high β makes better topics of short posts than the usual 0.01."""
    largest_total_beta: float = 9000
    """Vβ, in counts. Beyond this the prior drowns the small topics."""
    word_rate: float = 12
    """Posts whose words are resampled for each arrival. More costs time and gains little."""
    biterm_rate: float = 22
    """The same for biterms, which do more for short posts."""
    least_biterm_quota: float = 21
    """Biterms that any post may have: all the pairs of seven words."""
    biterms_per_word: float = 1.5
    """The quota of a longer post, which would otherwise make most of the biterms."""
    home_odds: float = 2
    """How much a draw favours its post's home slot. It must be a power of two."""
    size_cap: SizeCap | None = SizeCap()


class JointSampler:
    def __init__(
        self,
        config: JointConfig,
        window: Window,
        slots: TopicSlots,
        counts: TopicCounts,
        random: RandomState,
    ) -> None:
        self.config = config
        self._window = window
        self._slots = slots
        self._counts = counts
        self._random = random
        self._scratch = Scratch.of(slots.width)

    @property
    def beta(self) -> float:
        config = self.config
        vocabulary_size = max(len(self._window.words), 1)
        return config.beta or min(config.largest_beta, config.largest_total_beta / vocabulary_size)

    def rejuvenation_rates(self) -> Mapping[int, float]:
        return {WORDS: self.config.word_rate, BITERMS: self.config.biterm_rate}

    def admit(self, first: int) -> None:
        window = self._window
        token_starts = window.tokens.starts[first:] - window.tokens.starts[first]
        heard = (window.tokens.slot[window.tokens_from(first)] != MUTED).nonzero()[0]
        starts = heard.searchsorted(token_starts)
        sizes = starts[1:] - starts[:-1]
        positions = heard - token_starts[:-1].repeat(sizes)
        quotas = np.where(window.posts.counted[first:] > 0, self._biterm_quotas(sizes), 0)
        lefts, rights = np.empty((2, quotas.sum()), np.uint8)
        choose_biterms(positions, starts, quotas, lefts, rights, self._random.cell)
        window.biterms.extend(quotas, left=lefts, right=rights, slot=UNASSIGNED)

    def _biterm_quotas(self, sizes: Array) -> Array:
        all_pairs = sizes * (sizes - 1) // 2
        most = np.maximum(self.config.least_biterm_quota, self.config.biterms_per_word * sizes)
        quotas: Array = np.minimum(all_pairs, most).astype(np.int64)
        return quotas

    def run(self, sweeps: Sequence[Sweep]) -> None:
        config, window = self.config, self._window
        mean_biterms_share = config.biterm_alpha_share * len(window.biterms) / self._slots.topics
        priors = JointPriors(
            word_alpha=config.alpha or config.word_alpha,
            biterm_alpha=config.alpha or 1 + mean_biterms_share,
            vocabulary_size=len(window.words),
            size_cap=self._size_cap(),
            home_odds=np.float32(config.home_odds),
            open_slots=self._slots.allowed * self._slots.is_open,
        )
        sample_joint(
            as_array(sweeps),
            window.assignments(),
            self._counts.arrays(),
            priors,
            self._scratch,
            self._random.cell,
        )

    def _size_cap(self) -> float:
        cap = self.config.size_cap
        if cap is None:
            return 1.0
        named = int(np.count_nonzero(self._slots.ids))
        substantial = int(np.count_nonzero(self._counts.substantial()))
        return max(cap.times_the_mean / max(named, substantial, 1), cap.always_allowed)
