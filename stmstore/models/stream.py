"""What every model shares: how a batch is admitted, which posts are redrawn, and how labels come out.

Learning a batch has three steps, so that the long middle one can run on another thread:
`begin` admits the posts, `sample` redraws without the GIL, and `finish` labels them.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from ..bags import Array, Bags, State
from .columns import aligned_zeros
from .labelling import Labels, Mixed, favour_small, mix_topics
from .life_cycle import LifeCycle
from .repeats import CROWD, Repeats, Signatures, chance_of_learning
from .terms import Fit, Lesson, Past, Recipe, Run
from .ties import find_ties
from .topics import WordTable, WordWeights, without_compounds
from .window import BITERMS, MUTED, NOBODY, WORDS, Assignments, Batch

_ARRIVAL_SWEEPS = 2
_MOST_SWEEPS_PER_BATCH = 20
_REVIEW_POSTS = 250
_RECENCY = 0.9
_LEAST_MASS = 0.1
_SCATTER = 0.6
_LEFT_TO_CHANCE = 0.01
_FIT_DRAWS = 20_000_000
_LEAST_FIT_SWEEPS, _MOST_FIT_SWEEPS = 20, 300
_FIRST_BETA = 0.6
_RELABEL_SWEEPS = 20
_RESTORE_SWEEPS = 6
_NO_LEANINGS = np.zeros((0, 0), np.float32)


class StreamModel(LifeCycle, ABC):
    redraws: dict[int, float]
    """For each sampler, how many posts of the window are redrawn for each that arrives."""
    batch_size = 4000

    def __init__(self, recipe: Recipe, slots: int | None = None) -> None:
        super().__init__(recipe, slots)
        self._repeats, self._signatures = Repeats(), Signatures()
        self._marks = {"words": 0, "biterms": 0, "reviewed": 0}
        """Where in the stream each sampler's scan, and the last review, got to."""
        self._scratch = aligned_zeros((5, self.width), np.float32)
        self._plan: list[Run] = []
        self._merging = False
        self._first = 0
        self._mixed: Mixed | None = None

    @property
    @abstractmethod
    def beta(self) -> float: ...

    @abstractmethod
    def _admit(self, batch: Batch, first: int) -> None:
        """Add the model's own arrays for the posts from `first` on, and mark their counted parts."""

    @abstractmethod
    def redraw(self, plan: Sequence[Run]) -> None: ...

    def _leanings(self, users: Array) -> Array:
        """How each post's author tilts the prior over slots."""
        return _NO_LEANINGS

    def _slots_for(self, ids: list[int]) -> Array:
        return np.arange(len(ids))

    def _name(self, slots: Array) -> None:
        self.topics.name(slots)

    def learn(self, batch: Batch) -> Lesson:
        self.begin(batch)
        self.sample()
        return self.finish()

    def begin(self, batch: Batch) -> None:
        self._lesson, self._kept = Lesson(), np.zeros(0, np.int32)
        self._evict(min(len(self.window), len(self.window) + batch.words.posts - self.recipe.window))
        self._first = first = len(self.window)
        self._enter(batch)
        self._greet_events(first)
        arrived = len(self.window) - first
        self._plan = [(part, first, arrived, self.beta) for part in self.redraws]
        self._plan += self._rejuvenation(arrived) + self._plan * (_ARRIVAL_SWEEPS - 1) * self.recipe.adaptive

    def begin_afresh(self, batch: Batch, past: Past, fit: Fit) -> None:
        """Start an empty model from posts of which the first already have topics."""
        self._lesson, self._first, topics, known = Lesson(), 0, self.topics, past.topics
        carried = sorted(set(past.live).intersection(known.tolist()))[: self.width]
        self._lesson.retired += sorted(set(past.live).difference(carried))
        homes, self._events_carried = (self._slots_for(carried), max(len(carried) - self.recipe.topics, 0))
        topics.next_id, topics.ids[homes] = past.next_id, carried
        self.open[homes] = 1
        old, new = np.arange(len(known)), np.arange(len(known), batch.words.posts)
        self._enter(batch.take(old))
        slots = topics.slots_of(known)
        closed = (slots < 0) & (known > 0)
        self._kept = np.where(closed | (fit is Fit.RESTORE), known, 0).astype(np.int32)
        self.window.posts["counted"][closed] = 0
        self.window.posts["label"][:] = known
        topics.record(slots, self.window.posts["day"], self.window.posts["timely"])
        self._bursts.scan(0)
        if fit is Fit.REFIT:
            self.open[:] = 1
        self._assign(old, slots, scatter=_SCATTER * (fit is Fit.REFIT))
        if len(new):
            self._enter(batch.take(new))
        if len(new) and len(old):
            self._rank_words(np.arange(len(self.window.words.names), dtype=np.int32), homes)
            self._greet_events(len(old))
        if len(new):
            self._assign(new, None, scatter=_LEFT_TO_CHANCE)
        self._plan, self._merging = self._fitting(fit), fit is Fit.REFIT

    def shake(self) -> None:
        """Between `begin` and `sample`: refit the whole window as well, keeping the same slots."""
        self._assign(np.arange(len(self.window)), None, scatter=_SCATTER)
        self._plan = self._fitting(Fit.REFIT)

    def _fitting(self, fit: Fit) -> list[Run]:
        size = len(self.window)
        if fit is Fit.REFIT:
            draws = len(self.window.tokens) + len(self.window.biterms)
            sweeps = min(max(_FIT_DRAWS / max(draws, 1), _LEAST_FIT_SWEEPS), _MOST_FIT_SWEEPS) * self.recipe.effort
            # A low beta first lets many topics form; raising it then tidies them.
            betas = self.beta * np.linspace(_FIRST_BETA, 1, max(round(sweeps), 2))
        else:
            betas = np.full(_RELABEL_SWEEPS if fit is Fit.RELABEL else _RESTORE_SWEEPS, self.beta)
        return [(part, 0, size, beta) for beta in betas for part in self.redraws]

    def sample(self) -> None:
        plan, self._plan = self._plan, []
        if self._merging:
            self.redraw(plan[: len(plan) // 2])
            self._merge()
            plan, self._merging = plan[len(plan) // 2 :], False
        self.redraw(plan)
        usable = (self.topics.ids > 0) | (self.topics.born_at >= 0) | self._substantial()
        users = self.window.posts["user"][self._first :]
        self._mixed = self._mix(self.window.assignments(), self._first, users, usable, arriving=True)

    def _substantial(self) -> Array:
        """Marks the slots that hold enough to be a topic."""
        marks: Array = self.totals >= max(1, _LEAST_MASS * self.totals.sum() / self.recipe.topics)
        return marks

    def finish(self) -> Lesson:
        assert self._mixed is not None
        window, topics, lesson, first = self.window, self.topics, self._lesson, self._first
        (slots, shares, focus, _), self._mixed = self._mixed, None
        kept = self._kept.nonzero()[0]
        slots[kept], shares[kept] = -1, 0
        led = np.bincount(slots[:, 0] + 1, minlength=self.width + 1)[1:].nonzero()[0]
        self._name(led)
        topics.born_at[topics.ids == 0] = -1
        lesson.labels = self._as_ids(slots, shares, focus)
        labels = window.posts["label"][first:]
        labels[:], labels[kept] = lesson.labels.topics[:, 0], self._kept[kept]
        if first == 0:
            topics.members[:] = topics.activity[:] = 0
            slots[:, 0], led = topics.slots_of(labels), topics.ids.nonzero()[0]
        topics.record(slots[:, 0], window.posts["day"][first:], window.posts["timely"][first:])
        arrived = window.tokens["word"][window.tokens.span(first, len(window))]
        self._rank_words(np.unique(arrived) if len(arrived) > 500 else arrived, led)
        for slot in led.tolist():
            lesson.words[int(topics.ids[slot])] = self.top_words(slot)
        if self.recipe.adaptive and (first == 0 or window.posts.tail - self._marks["reviewed"] >= _REVIEW_POSTS):
            self._marks["reviewed"] = window.posts.tail
            self._review()
        return lesson

    def infer(self, words: Bags, users: Sequence[str | None] | None = None, *, must_label: bool = False) -> Labels:
        """Label texts and change nothing. `must_label` gives a topic even to a text of unknown words."""
        return self._as_ids(*self._mix_outside(words, users, dense=False, must_label=must_label)[:3])

    def mixtures(self, words: Bags, users: Sequence[str | None] | None = None) -> Array:
        """Each text's share of every slot."""
        return self._mix_outside(words, users, dense=True).mixtures

    def top_words(self, slot: int) -> WordWeights:
        words = self.topics.words(slot, self.totals[slot], self.window.words.names)
        return without_compounds(words) if self.recipe.adaptive else words

    def _rank_words(self, candidates: Array, slots: Array) -> None:
        table = WordTable(self.counts, self.window.words["appeal"], self.recipe.adaptive)
        self.topics.rank_words(candidates, table, slots)

    def _mix_outside(
        self, words: Bags, users: Sequence[str | None] | None, *, dense: bool, must_label: bool = False
    ) -> Mixed:
        rows = self.window.words.find(words.terms)[words.ids]
        authors = self.window.users.find(users or [None] * words.posts)
        arrays = self.window.assignments()._replace(
            counted=np.zeros(words.posts, np.uint8), bounds=words.starts, words=rows
        )
        return self._mix(
            arrays, 0, authors, self.open if dense else self.topics.ids > 0, dense=dense, must_label=must_label
        )

    def _mix(
        self, arrays: Assignments, first: int, users: Array, usable: Array,
        *, arriving: bool = False, dense: bool = False, must_label: bool = False,
    ) -> Mixed:  # fmt: skip
        bounds = arrays.bounds[first:]
        mixed = Mixed.blank(len(users), bounds[-1] - bounds[0], self.width * dense)
        shares = (self.totals / max(self.totals.sum(), 1)).astype(np.float32)
        if arriving and first == 0:
            self._recent[:] = shares
        longest = (bounds[1:] - bounds[:-1]).max(initial=0)
        favour = usable * favour_small(shares, self.recipe.topics)
        mix_topics(
            *arrays, first, self.counts, shares, favour, self._leanings(users),
            self._recent, _RECENCY * (arriving and self.recipe.adaptive), arriving or must_label,
            np.zeros((4 + longest, self.width), np.float32), *mixed,
        )  # fmt: skip
        return mixed

    def _as_ids(self, slots: Array, shares: Array, focus: Array) -> Labels:
        ids = self.topics.ids[slots] * (slots >= 0)
        if np.count_nonzero(ids) < np.count_nonzero(slots >= 0):
            # A slot that has led no post has no id to report.
            order = (ids == 0).argsort(axis=1, kind="stable")
            ids, shares = (np.take_along_axis(ids, order, 1), np.take_along_axis(shares * (ids > 0), order, 1))
        return Labels(ids, shares, focus)

    def _enter(self, batch: Batch) -> None:
        window, first = self.window, len(self.window)
        self.clock.advance()
        window.admit(batch)
        window.posts["timely"][first:] = self.clock.timely(first)
        novelty, counted = np.ones(batch.words.posts, np.float32), window.posts["counted"][first:]
        counted[:] = WORDS | BITERMS
        if self.recipe.adaptive:
            novelty = self._repeats.novelty(batch.words)
            users = window.posts["user"][first:]
            busy = window.users["posts"][users] * (users != NOBODY)
            chances = novelty * chance_of_learning(busy, len(window), window.authors)
            if len(chances) and chances.min() < 1:
                counted *= self._generator().random(len(chances)) < chances
            if window.authors >= CROWD:
                arrived = window.tokens["slot"][window.tokens.span(first, len(window))]
                arrived[self._signatures.surplus(batch.words, batch.users)] = MUTED
        ties, earlier = find_ties(window, batch, first), first - self._first
        self._lesson.novelty = np.concatenate([self._lesson.novelty, novelty])
        self._lesson.ties += [(tie[0] + earlier, *tie[1:]) for tie in ties] if earlier else ties
        self._admit(batch._replace(ties=ties), first)

    def _rejuvenation(self, arrived: int) -> list[Run]:
        """Carry each sampler's scan of the window on from where it stopped."""
        size, head, runs = len(self.window), self.window.posts.head, []
        for part, redraws in self.redraws.items():
            mark = "words" if part == WORDS else "biterms"
            posts = min(round(redraws * self.recipe.effort * arrived), _MOST_SWEEPS_PER_BATCH * size)
            start = max(self._marks[mark] - head, 0)
            runs.append((part, start, posts, self.beta))
            self._marks[mark] = head + (start + posts) % size
        return runs

    def digest(self) -> int:
        """Changes if a replay strays from the first run."""
        return crc32(self.totals.tobytes() + self.topics.ids.tobytes() + self.random.tobytes())

    def state(self) -> State:
        return {
            "window": self.window.state(),
            "topics": self.topics.state(),
            "repeats": self._repeats.state(),
            "signatures": self._signatures.state(),
            "open": self.open.copy(),
            "random": self.random.copy(),
            "recent": self._recent.copy(),
            "marks": dict(self._marks),
            "clock": self.clock.state(),
        }

    def restore(self, state: State) -> None:
        self.window.restore(state["window"])
        self.topics.restore(state["topics"])
        self._repeats.restore(state["repeats"])
        self._signatures.restore(state["signatures"])
        self.open[:], self.random[:], self._recent[:] = (state["open"], state["random"], state["recent"])
        self._marks = dict(state["marks"])
        self.clock.restore(state["clock"])
        self._count(np.arange(len(self.window)), 1)
