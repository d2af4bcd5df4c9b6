"""Decide which posts to resample for a batch, and how often."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ..arrays.bags import State
from .batch import Fit
from .samplers.base import Sampler, Sweep
from .window import BITERMS, WORDS, Window


class SweepConfig(NamedTuple):
    effort: float = 1.0
    """The user's setting, which scales rejuvenation and refits."""
    small_batch_effort: float = 2.5
    """A small batch gets up to this many times the rejuvenation, which its fixed costs hide."""
    full_batch_posts: int = 4000
    """A batch of this size gets no more than the sampler asks for."""
    closing_sweeps: int = 1
    """Over the new posts, after rejuvenation, so that they see the counts they have changed."""
    most_rejuvenation_sweeps: int = 20
    """Of the whole window, for one batch. More would only repeat itself on a small window."""
    refit_draws: int = 20_000_000
    """The budget of a refit, which takes about half a second."""
    least_refit_sweeps: int = 20
    """Fewer leave the topics unformed, whatever the budget."""
    most_refit_sweeps: int = 300
    """A small window has converged by then."""
    first_beta_share: float = 0.6
    """A refit starts at this share of β: a low β lets many topics form, a higher tidies them."""
    grouped_sweeps: int = 5
    """Of a refit that starts from the word vectors' groups, which the sampler only refines."""
    relabel_sweeps: int = 10
    """Enough for posts to leave the topic that they start in."""
    restore_sweeps: int = 6
    """Enough for a post's words to spread from its one stored topic."""


class SweepPlanner:
    def __init__(self, config: SweepConfig, window: Window, sampler: Sampler) -> None:
        self.config = config
        self._window = window
        self._sampler = sampler
        self._next_post = {WORDS: 0, BITERMS: 0}
        """The number in the stream of the post at which each unit's rejuvenation carries on."""

    def for_arrivals(self, first: int) -> list[Sweep]:
        """Assign the posts from `first` on, resample part of the window, then revisit them."""
        arrived = len(self._window) - first
        beta = self._sampler.beta
        rates = self._sampler.rejuvenation_rates()
        over_new = [Sweep(unit, first, arrived, beta) for unit in rates]
        over_window = [self._rejuvenate(unit, rate, arrived) for unit, rate in rates.items()]
        return over_new + over_window + over_new * self.config.closing_sweeps

    def _rejuvenate(self, unit: int, rate: float, arrived: int) -> Sweep:
        size, head = len(self._window), self._window.posts.head
        config = self.config
        smallness = sqrt(config.full_batch_posts / max(arrived, 1))
        effort = config.effort * min(max(smallness, 1), config.small_batch_effort)
        wanted = round(rate * effort * arrived)
        posts = min(wanted, config.most_rejuvenation_sweeps * size)
        start = max(self._next_post[unit] - head, 0)
        self._next_post[unit] = head + (start + posts) % size
        return Sweep(unit, start, posts, self._sampler.beta)

    def for_warm_start(self, fit: Fit, *, is_grouped: bool = False) -> list[Sweep]:
        """`is_grouped` if the word vectors have already placed the posts."""
        window, config, beta = self._window, self.config, self._sampler.beta
        if is_grouped:
            betas = np.full(max(round(config.grouped_sweeps * config.effort), 2), beta)
        elif fit is Fit.REFIT:
            affordable = config.refit_draws / max(len(window.tokens) + len(window.biterms), 1)
            sweeps = min(max(affordable, config.least_refit_sweeps), config.most_refit_sweeps)
            betas = beta * np.linspace(
                config.first_beta_share, 1, max(round(sweeps * config.effort), 2)
            )
        elif fit is Fit.RELABEL:
            betas = np.full(config.relabel_sweeps, beta)
        else:
            betas = np.full(config.restore_sweeps, beta)
        units = self._sampler.rejuvenation_rates().keys()
        return [Sweep(unit, 0, len(window), each) for each in betas for unit in units]

    def state(self) -> State:
        return {"words": self._next_post[WORDS], "biterms": self._next_post[BITERMS]}

    def restore(self, state: State) -> None:
        self._next_post = {WORDS: state["words"], BITERMS: state["biterms"]}
