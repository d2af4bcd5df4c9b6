"""The user graph: each author's strongest neighbours, and the topics of every user in it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, State
from ..arrays.saving import Saved, restore_parts, state_of
from .batch import Profile, UserEdge
from .slots import TopicSlots
from .user_graph_kernels import AuthorIndex, GraphArrays, add_edges, count_users
from .window import NOBODY, Window

NEIGHBOURS = 8
"""Each author keeps this many, in a fixed row, so that nothing grows with users squared."""


class UserGraphConfig(NamedTuple):
    relations: Mapping[str, float]
    """The weight of each relation. One that is not listed makes no edge."""
    alpha: float = 0.1
    """The prior on a user's topics. It is low, since a user has few interests."""
    beta: float = 0.05
    """The prior on a topic's words. Authors pool their posts, so less is needed than in IBTM."""
    author_gamma: float = 2.0
    """γ of the author, in tokens: the prior that a token is their own."""
    neighbours_gamma: float = 4.0
    """γ of all neighbours together, shared by edge weight, so that a quiet user borrows most."""
    word_rate: float = 30
    """Posts resampled for each arrival: about the joint model's words and biterms together."""
    home_odds: float = 4
    """How much a draw favours its post's home slot. It must be a power of two."""
    author_prior_weight: float = 0.5
    """How much of a label's prior comes from its author. The rest allows for an unusual post."""
    profile_topics: int = 10
    """Topics kept in a user's profile, which is stored with each of their batches."""
    least_profile_share: float = 0.02
    """Lesser topics are left out of a profile, as mostly the prior's doing."""


class UserGraph:
    """Its counts are `ExtraCounts`, so `TopicCounts` keeps them in step with the tokens."""

    def __init__(self, config: UserGraphConfig, window: Window, slots: TopicSlots) -> None:
        self.config = config
        self._window = window
        self._slots = slots
        self._neighbours = window.users.new_column(np.int32, 1 + NEIGHBOURS)
        self._edge_weight = window.users.new_column(np.float32, 1 + NEIGHBOURS)
        self._author_neighbour_count = window.users.new_column(np.int32, 1 + NEIGHBOURS)
        self._user_topic_count = window.users.new_column(np.float32, slots.width)
        self._user_count = window.users.new_column(np.int32)

    def arrays(self) -> GraphArrays:
        return GraphArrays(
            self._window.posts.author,
            self._window.tokens.latent_user,
            self._neighbours.values,
            self._edge_weight.values,
            *self.tables(),
        )

    def tables(self) -> list[Array]:
        columns = (self._author_neighbour_count, self._user_topic_count, self._user_count)
        return [column.values for column in columns]

    def count(self, posts: Array, sign: int) -> None:
        count_users(posts, sign, self._window.assignments(), self.arrays())

    def connect(self, edges: Iterable[UserEdge]) -> None:
        """Add the edges, at whichever of their ends have posts in the window."""
        window, relations = self._window, self.config.relations
        names: list[str] = []
        weights: list[float] = []
        for user, other, relation, weight in edges:
            if user and relations.get(relation):
                names += (user, other)
                weights.append(weight * relations[relation])
        if not names:
            return
        ends = window.users.enter(Bags.of([names]))
        former_neighbours = self._neighbours_of(ends)
        authors = AuthorIndex(
            window.posts_by_user.values,
            window.after_users_last_post.values,
            window.posts.authors_previous_post,
            window.posts.head,
        )
        add_edges(
            ends,
            np.array(weights, np.float32),
            window.users.uses.values,
            authors,
            window.assignments(),
            self.arrays(),
        )
        window.users.free_unused(np.concatenate([ends, former_neighbours]))

    def _neighbours_of(self, users: Array) -> Array:
        neighbours: Array = self._neighbours.values[users][self._edge_weight.values[users] > 0]
        return neighbours

    def before_dropping(self, posts: int) -> None:
        """An author whose last post is among the window's first `posts` loses their edges."""
        window = self._window
        authors = window.posts.author[:posts]
        authors, leaving = np.unique(authors[authors != NOBODY], return_counts=True)
        departing = authors[window.posts_by_user.values[authors] == leaving]
        neighbours = self._neighbours_of(departing)
        self._edge_weight.values[departing] = 0
        window.users.release(neighbours)

    def influences(self, authors: Array) -> Array:
        """ψ_au ∝ n_au + γ_au, as (authors, 1 + neighbours)."""
        weights = self._edge_weight.values[authors]
        total_weights = np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        gamma = self.config.neighbours_gamma * weights / total_weights
        gamma[:, 0] = self.config.author_gamma
        counts = self._author_neighbour_count.values[authors].astype(np.float32) + gamma
        shares: Array = counts / counts.sum(axis=1, keepdims=True)
        return shares

    def _latent_users(self, authors: Array) -> Array:
        users: Array = self._neighbours.values[authors]
        users[:, 0] = authors
        return users

    def interests(self, authors: Array) -> Array:
        """Σ_u ψ_au θ_uk, where θ_uk ∝ n_uk + α, as (authors, slots)."""
        users = self._latent_users(authors)
        prior = np.float32(self.config.alpha) * self._slots.is_open
        totals = (self._user_count.values[users] + prior.sum()).astype(np.float32)
        weights = self.influences(authors) / totals
        interests = np.zeros((len(authors), self._slots.width), np.float32)
        for neighbour in range(1 + NEIGHBOURS):
            counts = self._user_topic_count.values[users[:, neighbour]] + prior
            interests += weights[:, neighbour, None] * counts
        return interests

    def author_prior(self, post_authors: Array, topic_count: Array) -> Array:
        """How each post's author scales the odds of each slot, as (posts, slots)."""
        authors, of_post = np.unique(post_authors, return_inverse=True)
        stream_shares = (topic_count + 1) / (topic_count.sum() + self._slots.width)
        weight = self.config.author_prior_weight
        prior: Array = 1 - weight + weight * np.sqrt(self.interests(authors) / stream_shares)
        prior[authors == NOBODY] = 1
        return prior.astype(np.float32)[of_post]

    def profiles(self, post_authors: Array) -> dict[str, Profile]:
        authors = np.unique(post_authors[post_authors != NOBODY])
        names, ids = self._window.users.names, self._slots.ids
        interests = np.where(ids > 0, self.interests(authors), 0)
        leading = np.argsort(-interests, axis=1, kind="stable")[:, : self.config.profile_topics]
        shares = np.take_along_axis(interests, leading, 1).astype(np.float64)
        shares[shares < np.minimum(self.config.least_profile_share, shares[:, :1])] = 0
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
        rows = zip(
            ids[leading].tolist(),
            shares.round(4).tolist(),
            self._latent_users(authors).tolist(),
            self.influences(authors).astype(np.float64).round(4).tolist(),
            strict=True,
        )
        profiles = {}
        for topics, topic_shares, users, influences in rows:
            profiles[names[users[0]]] = Profile(
                {topic: share for topic, share in zip(topics, topic_shares, strict=True) if share},
                {
                    names[user]: share
                    for user, share in zip(users, influences, strict=True)
                    if share
                },
            )
        return profiles

    def _parts(self) -> dict[str, Saved]:
        return {"neighbours": self._neighbours, "edge_weight": self._edge_weight}

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)
