"""The joint-model paper's labels: LDA's or IBTM's, by its decision rule."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...arrays.bags import Array, State
from ..batch import NEGLIGIBLE_PROBABILITY, TOPICS_PER_POST
from ..counts import TopicCounts
from ..slots import TopicSlots
from ..window import Window
from .base import SlotMixtures, Texts


class DecisionConfig(NamedTuple):
    alpha: float
    beta: float
    tau: float = 0.25
    """LDA decides alone if its leading probabilities spread wider. The paper gives no value."""
    leading_topics: int = 5
    """How many of LDA's probabilities that spread is taken over, as in the paper."""
    fold_in_steps: int = 10
    """Damped updates of a post's expected draws, which have settled by then."""


class PaperLabeller:
    def __init__(
        self, config: DecisionConfig, window: Window, slots: TopicSlots, counts: TopicCounts
    ) -> None:
        self.config = config
        self.lda_slots = slice(0, slots.topics)
        self.ibtm_slots = slice(slots.topics, 2 * slots.topics)
        self._window = window
        self._width = slots.width
        self._counts = counts

    def label_arrivals(self, first: int, usable: Array, *, hold: bool = False) -> SlotMixtures:
        window = self._window
        starts = window.tokens.starts[first:] - window.tokens.starts[first]
        texts = Texts(
            starts, window.tokens.word[window.tokens_from(first)], window.posts.author[first:]
        )
        # In the paper, any topic may be chosen, however small.
        return self.label_texts(texts, np.ones(self._width, np.bool_))

    def label_texts(self, texts: Texts, usable: Array, *, dense: bool = False) -> SlotMixtures:
        result = SlotMixtures.blank(len(texts.authors), len(texts.words), self._width)
        for post, (start, end) in enumerate(pairwise(texts.starts.tolist())):
            words = texts.words[start:end]
            known = words[words >= 0]
            if len(known):
                slots, mixture = self.decide(known)
                result.dense[post, slots] = np.where(usable[slots], mixture, 0)
        leaders = np.argsort(-result.dense, axis=1, kind="stable")[:, :TOPICS_PER_POST]
        probabilities = np.take_along_axis(result.dense, leaders, 1)
        lesser = probabilities[:, 1:]
        lesser[lesser < NEGLIGIBLE_PROBABILITY] = 0
        return result._replace(
            slots=np.where(probabilities > 0, leaders, -1), probabilities=probabilities
        )

    def decide(self, words: Array) -> tuple[slice, Array]:
        """The slots of the model that labels a post, and its mixture over them."""
        theta = self.lda_mixture(words)
        spread = np.ptp(np.sort(theta)[-self.config.leading_topics :])
        if len(words) < 2 or spread > self.config.tau:
            return self.lda_slots, theta
        mixture = self.ibtm_mixture(words)
        return (
            (self.ibtm_slots, mixture) if mixture.max() > theta.max() else (self.lda_slots, theta)
        )

    def lda_mixture(self, words: Array) -> Array:
        """The expected θ of a post, so that no chance enters its label."""
        phi = self._phi(words, self.lda_slots)
        expected_draws = np.zeros_like(phi)
        for step in range(self.config.fold_in_steps):
            weights = phi * (expected_draws.sum(axis=0) - expected_draws + self.config.alpha)
            update = weights / weights.sum(axis=1, keepdims=True)
            expected_draws = (expected_draws + update) / 2 if step else update
        theta: Array = expected_draws.sum(axis=0) + self.config.alpha
        return theta / float(theta.sum())

    def ibtm_mixture(self, words: Array) -> Array:
        """The mean of p(topic | biterm) over the post's biterms."""
        phi = self._phi(words, self.ibtm_slots)
        left, right = np.triu_indices(len(words), 1)
        theta = self._counts.topic_biterm_count[self.ibtm_slots] + self.config.alpha
        joint = phi[left] * phi[right] * theta
        mixture: Array = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
        return mixture

    def _phi(self, words: Array, slots: slice) -> Array:
        """p(word | topic) in one of the two models, as (words, topics)."""
        beta = self.config.beta
        totals = self._counts.topic_count[slots] + beta * len(self._window.words)
        return (self._counts.word_topic_count[words, slots] + beta) / totals

    def clear(self, slot: int) -> None:
        pass

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass
