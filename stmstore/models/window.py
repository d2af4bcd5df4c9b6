"""The latest posts, in the array form that the samplers read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..bags import Array, Bags, State, Terms, offsets
from .columns import Tape, Vocabulary

UNASSIGNED = -1
MUTED = -2
"""The slot of a word that helps to label its post, but is never drawn or counted."""
NOBODY = -1
# Which of a post's parts the counts include.
WORDS, BITERMS = 1, 2
_CHARACTER_APPEAL = 0.25


Tie = tuple[int, str, str, float]
"""The position of a post, the user that it ties its author to, the relation, and the tie's weight."""


class Batch(NamedTuple):
    """Posts on their way into a model. Each has at least one word."""

    words: Bags
    users: Sequence[str | None]
    days: Array
    on_clock: Array
    """Marks the posts whose time counts towards the stream's clock."""
    markers: Bags
    """Hashtags as "#tag", and shared links."""
    ties: Sequence[Tie] = ()

    @classmethod
    def of(cls, words: Bags, users: Sequence[str | None] | None = None) -> "Batch":
        nothing = Bags(Terms(), np.zeros(0, np.int32), np.zeros(words.posts + 1, np.int64))
        return cls(
            words,
            users or [None] * words.posts,
            np.zeros(words.posts, np.int32),
            np.ones(words.posts, np.bool_),
            nothing,
        )

    def take(self, rows: Array) -> "Batch":
        if len(rows) == self.words.posts:
            return self
        places = {row: place for place, row in enumerate(rows.tolist())}
        return Batch(
            self.words.take(rows),
            [self.users[row] for row in places],
            self.days[rows],
            self.on_clock[rows],
            self.markers.take(rows),
            [(places[post], other, relation, weight) for post, other, relation, weight in self.ties if post in places],
        )


class Assignments(NamedTuple):
    """The window as the kernels take it: each post's words and biterms, and the slots that they are in."""

    counted: Array
    bounds: Array
    words: Array
    slots: Array
    pair_bounds: Array
    lefts: Array
    rights: Array
    pair_slots: Array


class Ragged(Tape):
    """A tape with a run of rows for each post of the window."""

    def __init__(self, **kinds: type) -> None:
        super().__init__(**kinds)
        self._bounds = Tape(start=np.int64)
        self._bounds.append(1, start=0)

    @property
    def bounds(self) -> Array:
        """Where each post's run starts, and the last one ends. Subtract `bounds[0]` to index."""
        return self._bounds["start"]

    def extend(self, sizes: Array, **values: object) -> None:
        ends = offsets(sizes)
        self._bounds.append(len(sizes), start=ends[1:] + self.tail)
        self.append(int(ends[-1]), **values)

    def span(self, first: int, end: int) -> slice:
        return slice(int(self.bounds[first]) - self.head, int(self.bounds[end]) - self.head)

    def drop(self, posts: int) -> None:
        self.head = int(self.bounds[posts])
        self._bounds.head += posts

    def state(self) -> State:
        return {**super().state(), "bounds": self._bounds.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._bounds.restore(state["bounds"])


class Window:
    def __init__(self) -> None:
        self.words, self.users, self.markers = Vocabulary(), Vocabulary(), Vocabulary()
        self.words.add_column("appeal", np.float32)
        self.users.add_column("posts", np.int32)
        self.markers.add_column("latest", np.int64)
        self.posts = Tape(
            user=np.int32,
            day=np.int32,
            on_clock=np.bool_,
            timely=np.bool_,
            label=np.int32,
            counted=np.uint8,
            previous=np.int64,
        )
        self.users.add_column("latest", np.int64)
        self.tokens = Ragged(word=np.int32, slot=np.int16, via=np.uint8)
        self.biterms = Ragged(left=np.uint8, right=np.uint8, slot=np.int16)
        self.marks = Ragged(marker=np.int32, user=np.int32, previous=np.int64)
        self.authors = 0

    def __len__(self) -> int:
        return len(self.posts)

    def assignments(self) -> Assignments:
        tokens, biterms = self.tokens, self.biterms
        return Assignments(
            self.posts["counted"], tokens.bounds, tokens["word"], tokens["slot"],
            biterms.bounds, biterms["left"], biterms["right"], biterms["slot"],
        )  # fmt: skip

    def admit(self, batch: Batch) -> None:
        """Append posts with nothing assigned or counted. The model adds their biterms."""
        words = self.words.enter(batch.words)
        self.words.use(words)
        self.words["appeal"][words] = np.where(batch.words.terms.lengths > 1, 1, _CHARACTER_APPEAL)[batch.words.ids]
        self.tokens.extend(batch.words.sizes, word=words, slot=UNASSIGNED, via=0)

        named = Bags.of([(user,) if user else () for user in batch.users])
        signed, rows = named.sizes > 0, self.users.enter(named)
        self.authors += len(set(rows[self.users["posts"][rows] == 0].tolist()))
        self.users.use(rows)
        np.add.at(self.users["posts"], rows, np.int32(1))
        users, previous = np.full(len(signed), NOBODY, np.int32), np.full(len(signed), -1)
        users[signed] = rows
        previous[signed] = _chain(self.users["latest"], rows, signed.nonzero()[0] + self.posts.tail)
        self.posts.append(
            len(users),
            user=users,
            day=batch.days,
            on_clock=batch.on_clock,
            timely=True,
            label=0,
            counted=0,
            previous=previous,
        )

        markers, sizes = self.markers.enter(batch.markers), batch.markers.sizes
        self.markers.use(markers)
        previous = _chain(self.markers["latest"], markers, np.arange(len(markers)) + self.marks.tail)
        self.marks.extend(sizes, marker=markers, user=users.repeat(sizes), previous=previous)

    def drop(self, posts: int) -> None:
        """Forget the oldest posts, whose counts the model has already withdrawn."""
        self.words.release(self.tokens["word"][self.tokens.span(0, posts)])
        self.markers.release(self.marks["marker"][self.marks.span(0, posts)])
        users = self.posts["user"][:posts]
        users = users[users != NOBODY]
        np.subtract.at(self.users["posts"], users, np.int32(1))
        self.authors -= len(set(users[self.users["posts"][users] == 0].tolist()))
        self.users.release(users)
        for tape in (self.tokens, self.biterms, self.marks):
            tape.drop(posts)
        self.posts.head += posts

    def _parts(self) -> dict[str, Tape | Vocabulary]:
        return {name: part for name, part in vars(self).items() if name != "authors"}

    def state(self) -> State:
        return {name: part.state() for name, part in self._parts().items()}

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            part.restore(state[name])
        self.authors = int(np.count_nonzero(self.users["posts"]))


def _chain(latest: Array, rows: Array, positions: Array) -> Array:
    """For each use of a row, the position of its use before, or -1. `latest` holds position + 1."""
    if not len(rows):
        return positions
    order = rows.argsort(kind="stable")
    ranked, places = rows[order], positions[order]
    before = latest[ranked] - 1
    again = ranked[1:] == ranked[:-1]
    before[1:][again] = places[:-1][again]
    np.maximum.at(latest, rows, positions + 1)
    previous = np.empty_like(before)
    previous[order] = before
    return previous
