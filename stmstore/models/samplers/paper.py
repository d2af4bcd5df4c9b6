"""The joint model's sampling as its paper has it: every biterm, and a window for each model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..counts import TopicCounts
from ..randomness import RandomState
from ..slots import TopicSlots
from ..window import BITERMS, WORDS, Window
from .base import Sweep
from .joint import JointConfig, JointSampler


class PaperConfig(NamedTuple):
    """The paper's own settings."""

    alpha: float = 0.1
    beta: float = 0.01
    posts_resampled: int = 5_000
    """R of extended LDA, in posts for each arrival."""
    biterms_resampled: int = 50_000
    """R of IBTM, in biterms for each arrival."""
    biterm_window: int = 100_000
    """L of IBTM, in biterms."""


class PaperSampler:
    """Give it `TopicSlots.two_models`, so that LDA and IBTM stay independent."""

    def __init__(
        self,
        config: PaperConfig,
        window: Window,
        slots: TopicSlots,
        counts: TopicCounts,
        random: RandomState,
    ) -> None:
        self.config = config
        self._window = window
        self._counts = counts
        as_published = JointConfig(
            alpha=config.alpha, beta=config.beta, least_biterm_quota=float("inf"), size_cap=None
        )
        self._joint = JointSampler(as_published, window, slots, counts, random)

    @property
    def beta(self) -> float:
        return self.config.beta

    def rejuvenation_rates(self) -> Mapping[int, float]:
        """A sweep counts posts, and passes over those whose biterms have left IBTM's window."""
        window = self._window
        first_held = int((window.posts.counted & BITERMS).argmax())
        biterms_held = max(window.biterms.tail - int(window.biterms.starts[first_held]), 1)
        return {
            WORDS: self.config.posts_resampled,
            BITERMS: self.config.biterms_resampled / biterms_held * len(window),
        }

    def admit(self, first: int) -> None:
        self._joint.admit(first)
        biterms, counted = self._window.biterms, self._window.posts.counted
        oldest_kept = biterms.tail - self.config.biterm_window
        expired = min(int(biterms.starts.searchsorted(oldest_kept)), first)
        leaving = (counted[:expired] & BITERMS).nonzero()[0]
        self._counts.withdraw(leaving, BITERMS)
        counted[leaving] = WORDS

    def run(self, sweeps: Sequence[Sweep]) -> None:
        self._joint.run(sweeps)
