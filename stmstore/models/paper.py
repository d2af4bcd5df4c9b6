"""The joint model as its paper has it: two independent models, and a rule to choose between them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..bags import Array
from .joint import JointModel
from .labelling import LEADING, NEGLIGIBLE, Mixed
from .terms import Recipe
from .window import BITERMS, UNASSIGNED, WORDS, Assignments, Batch

_FOLD_IN_STEPS = 10


class PaperModel(JointModel):
    """LDA owns the first `topics` slots of the counts and IBTM the next, so they never meet."""

    batch_size = 1
    tau = 0.25
    """LDA decides alone when its five leading probabilities spread wider than this."""
    posts_redrawn = 5_000
    biterms_redrawn = 50_000
    biterms_per_post_of_window = 10

    def __init__(self, recipe: Recipe) -> None:
        recipe = replace(recipe, alpha=recipe.alpha or 0.1, beta=recipe.beta or 0.01, adaptive=False)
        super().__init__(recipe, slots=2 * recipe.topics)
        self.lda = slice(0, recipe.topics)
        self.ibtm = slice(recipe.topics, 2 * recipe.topics)
        self.open[self.ibtm] = 1

    def _quotas(self, sizes: Array) -> Array:
        return np.asarray(sizes * (sizes - 1) // 2)

    def _open_slots(self) -> Array:
        slots = np.zeros((2, self.width), np.float32)
        slots[0, self.lda] = slots[1, self.ibtm] = 1
        return slots

    def _admit(self, batch: Batch, first: int) -> None:
        super()._admit(batch, first)
        biterms, counted = self.window.biterms, self.window.posts["counted"]
        limit = self.biterms_per_post_of_window * self.recipe.window
        expired = min(int(biterms.bounds.searchsorted(biterms.tail - limit)), first)
        leaving = (counted[:expired] & BITERMS).nonzero()[0]
        self._count(leaving, -1, BITERMS)
        counted[leaving] = WORDS
        held = max(biterms.tail - int(biterms.bounds[expired]), 1)
        self.redraws = {WORDS: self.posts_redrawn, BITERMS: self.biterms_redrawn / held * len(counted)}

    def _assign(self, posts: Array, slots: Array | None, scatter: float = 0.0) -> None:
        """Known labels come from either model; the other model's part starts unassigned."""
        super()._assign(posts, slots, scatter)
        tokens, biterms = self.window.tokens["slot"], self.window.biterms["slot"]
        tokens[tokens >= self.ibtm.start] = biterms[biterms < self.ibtm.start] = UNASSIGNED
        self.recount()

    def word_chances(self, words: Array, half: slice) -> Array:
        """p(word | topic) in one of the two models."""
        smoothing = self.beta * len(self.window.words)
        return (self.counts[words, half] + self.beta) / (self.totals[half] + smoothing)

    def lda_mixture(self, words: Array) -> Array:
        """The expected theta of a post, so that no chance enters its label."""
        chances = self.word_chances(words, self.lda)
        drawn = np.zeros_like(chances)
        for _ in range(_FOLD_IN_STEPS):
            fresh = chances * (drawn.sum(axis=0) - drawn + self.alpha)
            drawn = (drawn + fresh / fresh.sum(axis=1, keepdims=True)) / (2 if drawn.any() else 1)
        theta: Array = drawn.sum(axis=0) + self.alpha
        return theta / float(theta.sum())

    def ibtm_mixture(self, words: Array) -> Array:
        chances = self.word_chances(words, self.ibtm)
        left, right = np.triu_indices(len(words), 1)
        joint = chances[left] * chances[right] * (self.biterm_totals[self.ibtm] + self.alpha)
        return (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)  # type: ignore[no-any-return]

    def decide(self, words: Array) -> tuple[slice, Array]:
        """The model that labels a post, and its mixture."""
        theta = self.lda_mixture(words)
        if len(words) < 2 or np.ptp(np.sort(theta)[-5:]) > self.tau:
            return self.lda, theta
        mixture = self.ibtm_mixture(words)
        return (self.ibtm, mixture) if mixture.max() > theta.max() else (self.lda, theta)

    def _mix(
        self, arrays: Assignments, first: int, users: Array, usable: Array,
        *, arriving: bool = False, dense: bool = False, must_label: bool = False,
    ) -> Mixed:  # fmt: skip
        bounds, words = arrays.bounds[first:] - arrays.bounds[0], arrays.words
        mixed = Mixed.blank(len(users), bounds[-1] - bounds[0], self.width)
        for post, (start, end) in enumerate(pairwise(bounds.tolist())):
            known = words[start:end][words[start:end] >= 0]
            if len(known):
                half, mixture = self.decide(known)
                mixed.mixtures[post, half] = mixture * (arriving or usable[half])
        leaders = np.argsort(-mixed.mixtures, axis=1, kind="stable")[:, :LEADING]
        shares = np.take_along_axis(mixed.mixtures, leaders, 1)
        shares[:, 1:] *= shares[:, 1:] >= NEGLIGIBLE
        return mixed._replace(slots=np.where(shares > 0, leaders, -1), shares=shares)

    def _slots_for(self, ids: list[int]) -> Array:
        """An id is its slot's number plus one, which keeps each id with its own model."""
        return np.array(ids, np.int64) - 1

    def _name(self, slots: Array) -> None:
        self.topics.ids[slots] = slots + 1
