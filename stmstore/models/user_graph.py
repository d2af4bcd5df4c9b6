"""The user graph topic model: a post's words may come from the interests of the author's neighbours."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..bags import Array, Bags
from ..compiled import kernel
from . import kernels
from .labelling import NEGLIGIBLE
from .stream import StreamModel
from .terms import Lesson, Profile, Recipe, Run
from .window import BITERMS, NOBODY, UNASSIGNED, WORDS, Batch

NEIGHBOURS = 8
OWN_GAMMA = 2.0
TIE_GAMMA = 4.0
# How much of a post's prior comes from its author. The rest leaves room for an unusual post.
_AUTHOR_PULL = 0.5
_PROFILE_TOPICS = 10


class UserGraphModel(StreamModel):
    """Each author keeps their strongest neighbours in a fixed row, so nothing is users x users."""

    def __init__(self, recipe: Recipe, relations: Mapping[str, float]) -> None:
        super().__init__(recipe)
        self.relations = relations
        self.alpha = recipe.alpha or 0.1
        self.redraws = {WORDS: 30}
        users = self.window.users
        users.add_column("neighbours", np.int32, 1 + NEIGHBOURS)
        users.add_column("ties", np.float32, 1 + NEIGHBOURS)
        users.add_column("borrowed", np.int32, 1 + NEIGHBOURS, saved=False)
        users.add_column("interests", np.float32, self.width, saved=False)
        users.add_column("interest_totals", np.int32, saved=False)

    @property
    def beta(self) -> float:
        return self.recipe.beta or 0.05

    def _admit(self, batch: Batch, first: int) -> None:
        nothing = np.zeros(batch.words.posts, np.int64)
        self.window.biterms.extend(nothing, left=0, right=0, slot=UNASSIGNED)
        self.connect((batch.users[tie[0]], *tie[1:]) for tie in batch.ties)

    def connect(self, ties: Iterable[tuple[str | None, str, str, float]]) -> None:
        """Add (user, other, relation, weight) edges, for whichever ends have posts in the window."""
        users, tokens, posts = self.window.users, self.window.tokens, self.window.posts
        used = [(a, b, w * self.relations[r]) for a, b, r, w in ties if a and self.relations.get(r)]
        if not used:
            return
        ends = users.enter(Bags.of([tie[:2] for tie in used]))
        touched = np.concatenate([ends, users["neighbours"][ends][users["ties"][ends] > 0]])
        _connect(
            ends, np.array([tie[2] for tie in used], np.float32), users["posts"], users["uses"],
            users["latest"], posts["previous"], posts.head, posts["counted"], tokens.bounds,
            tokens["slot"], tokens["via"], *self._user_tables(),
        )  # fmt: skip
        users.drop_unused(touched)

    def _user_tables(self) -> tuple[Array, Array, Array, Array, Array]:
        users = self.window.users
        return users["neighbours"], users["ties"], users["borrowed"], users["interests"], users["interest_totals"]

    def redraw(self, plan: Sequence[Run]) -> None:
        kernels.sample_user_graph(
            np.array(plan, np.float64).reshape(-1, 4), *self.window.assignments()[:4],
            self.window.posts["user"], self.window.tokens["via"], *self._user_tables(),
            self.counts, self.totals, self.open, self.alpha, OWN_GAMMA, TIE_GAMMA,
            len(self.window.words), self._scratch, self.random,
        )  # fmt: skip

    def _count(self, posts: Array, sign: int, parts: int = WORDS | BITERMS) -> None:
        super()._count(posts, sign, parts)
        window, (neighbours, _, *tables) = self.window, self._user_tables()
        _count_users(
            posts, sign, window.posts["user"], window.posts["counted"], window.tokens.bounds,
            window.tokens["slot"], window.tokens["via"], neighbours, *tables,
        )  # fmt: skip

    def _unassign(self, slot: int) -> None:
        tokens = self.window.tokens
        holders = np.unique(
            tokens.bounds.searchsorted((tokens["slot"] == slot).nonzero()[0] + tokens.head, "right") - 1
        )
        self._count(holders, -1)
        super()._unassign(slot)
        self._count(holders, 1)

    def _evict(self, posts: int) -> None:
        """An author whose last post leaves gives up their neighbours."""
        users, authors = self.window.users, self.window.posts["user"][: max(posts, 0)]
        authors = np.unique(authors[authors != NOBODY])
        users.use(authors)
        super()._evict(posts)
        gone = authors[users["posts"][authors] == 0]
        neighbours = users["neighbours"][gone][users["ties"][gone] > 0]
        users["ties"][gone] = 0
        users.release(np.concatenate([authors, neighbours]))

    def _tables(self) -> list[Array]:
        return [*super()._tables(), *self._user_tables()[2:]]

    def influences(self, authors: Array) -> Array:
        """Psi: each author's share for themself and for each place in their row of neighbours."""
        _, ties, borrowed, *_ = self._user_tables()
        gamma = TIE_GAMMA * ties[authors] / np.maximum(ties[authors].sum(axis=1, keepdims=True), 1e-9)
        gamma[:, 0] = OWN_GAMMA
        weights: Array = borrowed[authors].astype(np.float32) + gamma
        return weights / weights.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def interests(self, authors: Array) -> Array:
        """The topics that an author's words come from: the thetas of their latent users, by psi."""
        neighbours, _, _, interests, totals = self._user_tables()
        latent = neighbours[authors]
        latent[:, 0] = authors
        prior = np.float32(self.alpha) * self.open
        weights = self.influences(authors) / (totals[latent] + prior.sum()).astype(np.float32)
        mixtures = np.zeros((len(authors), self.width), np.float32)
        for place in range(1 + NEIGHBOURS):
            mixtures += weights[:, place, None] * (interests[latent[:, place]] + prior)
        return mixtures

    def _leanings(self, users: Array) -> Array:
        authors, places = np.unique(users, return_inverse=True)
        shares = (self.totals + 1) / (self.totals.sum() + self.width)
        leanings = 1 - _AUTHOR_PULL + _AUTHOR_PULL * np.sqrt(self.interests(authors) / shares)
        leanings[authors == NOBODY] = 1
        return leanings.astype(np.float32)[places]  # type: ignore[no-any-return]

    def finish(self) -> Lesson:
        lesson = super().finish()
        authors = np.unique(self.window.posts["user"][self._first :])
        lesson.profiles = self.profiles(authors[authors != NOBODY])
        return lesson

    def profiles(self, authors: Array) -> dict[str, Profile]:
        names, ids = self.window.users.names, self.topics.ids
        interests = self.interests(authors) * (ids > 0)
        leading = np.argsort(-interests, axis=1, kind="stable")[:, :_PROFILE_TOPICS]
        shares = np.take_along_axis(interests, leading, 1).astype(np.float64)
        shares *= shares >= np.minimum(2 * NEGLIGIBLE, shares[:, :1])
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
        latent = self.window.users["neighbours"][authors]
        latent[:, 0] = authors
        influences = self.influences(authors).astype(np.float64).round(4)
        columns = (ids[leading], shares.round(4), latent, influences)
        return {
            names[users[0]]: Profile(
                {topic: share for topic, share in zip(topics, parts, strict=True) if share},
                {names[user]: share for user, share in zip(users, psi, strict=True) if share},
            )
            for topics, parts, users, psi in zip(*(column.tolist() for column in columns), strict=True)
        }


@kernel
def _count_users(
    posts: Array, sign: int, authors: Array, counted: Array, bounds: Array, slots: Array, vias: Array,
    neighbours: Array, borrowed: Array, interests: Array, interest_totals: Array,
) -> None:  # fmt: skip
    for post in posts:
        author = authors[post]
        if author == NOBODY or counted[post] == 0:
            continue
        for token in range(bounds[post] - bounds[0], bounds[post + 1] - bounds[0]):
            if slots[token] >= 0:
                user = neighbours[author, vias[token]] if vias[token] else author
                borrowed[author, vias[token]] += sign
                interests[user, slots[token]] += sign
                interest_totals[user] += sign


@kernel
def _connect(
    ends: Array, weights: Array, posts_by: Array, uses: Array,
    latest: Array, previous: Array, head: int, counted: Array, bounds: Array, slots: Array, vias: Array,
    neighbours: Array, ties: Array, borrowed: Array, interests: Array, interest_totals: Array,
) -> None:  # fmt: skip
    """In a full row, a new tie wears down the weakest, and takes its place once that is spent."""
    for end in range(len(ends)):
        user, other, weight = ends[end], ends[end ^ 1], weights[end // 2]
        if posts_by[user] == 0 or user == other:
            continue
        place = 1
        for held in range(1, 1 + NEIGHBOURS):
            if ties[user, held] > 0 and neighbours[user, held] == other:
                place = held
                break
            if ties[user, held] < ties[user, place]:
                place = held
        former = neighbours[user, place]
        if ties[user, place] > 0 and former == other:
            ties[user, place] += weight
            continue
        if ties[user, place] > weight:
            ties[user, place] -= weight
            continue
        if ties[user, place] > 0:
            uses[former] -= 1
        # The words that the former neighbour lent go back to the author.
        post = latest[user] - 1 - head
        while borrowed[user, place] > 0 and post >= 0:
            for token in range(bounds[post] - bounds[0], bounds[post + 1] - bounds[0]):
                if vias[token] == place and slots[token] >= 0 and counted[post]:
                    vias[token] = 0
                    borrowed[user, place] -= 1
                    borrowed[user, 0] += 1
                    interests[former, slots[token]] -= 1
                    interests[user, slots[token]] += 1
                    interest_totals[former] -= 1
                    interest_totals[user] += 1
            post = previous[post] - head
        neighbours[user, place], ties[user, place] = other, weight
        uses[other] += 1
