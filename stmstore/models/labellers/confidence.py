"""How likely a post is to have a subject at all, which scales the shares of its topics."""

from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array
from ..batch import NEGLIGIBLE_PROBABILITY
from ..semantics import Meanings
from .base import SlotMixtures


class ConfidenceConfig(NamedTuple):
    """With vectors, the log odds of a subject are a line in the cosine and the log of the votes.

    Its three numbers are a logistic regression on model-labelled Weibo posts, rounded.
    """

    per_cosine: float = 3.5
    per_log_votes: float = 0.6
    bias: float = -2.1
    half_votes: float = 0.25
    """Without vectors, this many votes give even odds. One common, distinctive word has about 1."""
    least_probability: float = 0.13
    """A post whose best topic is less likely than this has none."""
    least_window_posts: int = 200
    """In a smaller window all evidence is thin, and each post gets its best topic."""


# Keeps the logarithm finite for a post that only the vectors have placed.
_LEAST_VOTES = 0.01


def apply_confidence(
    mixtures: SlotMixtures,
    votes: Array,
    meanings: Meanings | None,
    config: ConfidenceConfig,
    *,
    may_decline: bool,
) -> None:
    """Scale `mixtures`, and empty the rows of the posts that have no topic."""
    confidence = votes / (votes + config.half_votes)
    if meanings:
        leaders = mixtures.slots[:, 0]
        cosines = meanings.cosines[np.arange(len(leaders)), leaders]
        log_odds = config.bias + config.per_cosine * cosines
        log_odds += config.per_log_votes * np.log(votes + _LEAST_VOTES)
        by_meaning = 1 / (1 + np.exp(-log_odds))
        confidence = np.where(meanings.has_centroid[leaders], by_meaning, confidence)
    mixtures.probabilities[:] *= confidence[:, None]
    is_dropped = mixtures.probabilities < NEGLIGIBLE_PROBABILITY
    is_dropped[:, 0] = False
    if may_decline:
        is_dropped[mixtures.probabilities[:, 0] < config.least_probability] = True
    mixtures.slots[is_dropped] = -1
    mixtures.probabilities[is_dropped] = 0
