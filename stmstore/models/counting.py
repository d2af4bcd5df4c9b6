"""Keep the tables of counts equal to what the window has assigned, as posts come, move and go."""

import numpy as np

from ..bags import Array, spans
from . import kernels
from .lanes import padded
from .terms import Recipe
from .window import BITERMS, MUTED, UNASSIGNED, WORDS, Window


class CountedWindow:
    def __init__(self, recipe: Recipe, slots: int | None) -> None:
        self.recipe = recipe
        # Spare slots let an event in while every topic is still busy.
        self.width = padded(slots or recipe.topics + max(4, recipe.topics // 8))
        self.window = Window()
        self.window.words.add_column("counts", np.float32, self.width, saved=False)
        self.totals = np.zeros(self.width, np.int64)
        self.biterm_totals = np.zeros(self.width, np.int64)
        self.open = (np.arange(self.width) < recipe.topics).astype(np.float32)
        self.random = np.random.SeedSequence(recipe.seed).generate_state(1, np.uint64)

    @property
    def counts(self) -> Array:
        return self.window.words["counts"]

    def _generator(self) -> np.random.Generator:
        self.random += np.uint64(1)
        return np.random.default_rng(self.random)

    def _count(self, posts: Array, sign: int, parts: int = WORDS | BITERMS) -> None:
        kernels.count_posts(
            posts, sign, parts, *self.window.assignments(), self.counts, self.totals, self.biterm_totals
        )

    def _assign(self, posts: Array, slots: Array | None, scatter: float = 0.0) -> None:
        """Put each post wholly in its slot, but for a `scatter` share put in random open ones."""
        self._count(posts, -1)
        generator, choices = self._generator(), self.open.nonzero()[0]
        for tape in (self.window.tokens, self.window.biterms):
            starts = tape.bounds - tape.head
            places = spans(starts, posts)
            chosen = tape["slot"][places] if slots is None else slots.repeat(starts[posts + 1] - starts[posts])
            if scatter:
                loose = (chosen < 0) | (generator.random(len(places), np.float32) < scatter)
                chosen[loose] = generator.choice(choices, np.count_nonzero(loose))
            tape["slot"][places] = np.where(tape["slot"][places] == MUTED, MUTED, chosen)
            if tape is self.window.tokens:
                tape["via"][places] = 0
        self._count(posts, 1)

    def _unassign(self, slot: int) -> None:
        for tape in (self.window.tokens, self.window.biterms):
            tape["slot"][tape["slot"] == slot] = UNASSIGNED
        self.counts[: len(self.window.words.names), slot] = self.totals[slot] = self.biterm_totals[slot] = 0

    def _move_slots(self, homes: Array) -> None:
        """Give all that each slot holds to its home."""
        for tape in (self.window.tokens, self.window.biterms):
            tape["slot"][:] = np.append(homes, [MUTED, UNASSIGNED]).astype(np.int16)[tape["slot"]]
        self.recount()

    def recount(self) -> None:
        for table in self._tables():
            table[:] = 0
        self._count(np.arange(len(self.window)), 1)

    def counts_are_sound(self) -> bool:
        """Whether the running counts equal a recount of the window, which replaces them."""
        running = [array.copy() for array in self._tables()]
        self.recount()
        return all(map(np.array_equal, running, self._tables()))

    def _tables(self) -> list[Array]:
        return [self.counts, self.totals, self.biterm_totals]
