"""Keep the user graph's edges and counts up to date."""

from typing import Any, NamedTuple

from ..arrays.bags import Array
from ..arrays.compiled import helper, kernel
from .window import NOBODY, Assignments


class GraphArrays(NamedTuple):
    """Each user has a row of neighbours, in which neighbour 0 stands for the user themself."""

    post_author: Array
    """(posts,)"""
    token_latent_user: Array
    """(tokens,): which of its author's neighbours each token came from."""
    neighbours: Array
    """(users, 1 + neighbours)"""
    edge_weight: Array
    """(users, 1 + neighbours): 0 where there is no neighbour."""
    author_neighbour_count: Array
    """(users, 1 + neighbours): n_au"""
    user_topic_count: Array
    """(users, slots): n_uk"""
    user_count: Array
    """(users,): n_u"""


class AuthorIndex(NamedTuple):
    """Finds an author's posts, newest first, by their numbers in the stream."""

    posts_by_user: Array
    """(users,)"""
    after_last_post: Array
    """(users,)"""
    previous_post: Array
    """(posts,)"""
    first_post: int
    """The number of the window's first post."""


@helper
def latent_user_of(graph: GraphArrays, author: Any, neighbour: Any) -> Any:
    return graph.neighbours[author, neighbour] if neighbour else author


@kernel
def count_users(posts: Array, sign: int, window: Assignments, graph: GraphArrays) -> None:
    """Add (`sign` 1) or withdraw (-1) the tokens of `posts` (positions,) in n_au, n_uk and n_u."""
    for post in posts:
        author = graph.post_author[post]
        if author == NOBODY or window.counted[post] == 0:
            continue
        first = window.token_starts[post] - window.token_starts[0]
        end = window.token_starts[post + 1] - window.token_starts[0]
        for token in range(first, end):
            slot = window.token_slot[token]
            if slot >= 0:
                neighbour = graph.token_latent_user[token]
                user = latent_user_of(graph, author, neighbour)
                graph.author_neighbour_count[author, neighbour] += sign
                graph.user_topic_count[user, slot] += sign
                graph.user_count[user] += sign


@kernel
def add_edges(
    ends: Array,
    weights: Array,
    user_uses: Array,
    authors: AuthorIndex,
    window: Assignments,
    graph: GraphArrays,
) -> None:
    """In a full row, a new edge wears down the weakest, and takes its place once that is spent.

    `ends` is (2 * edges,) and `weights` is (edges,). `user_uses` (users,) counts each row that a
    user is a neighbour in, which keeps them in the vocabulary.
    """
    for end in range(len(ends)):
        user = ends[end]
        other = ends[end ^ 1]
        weight = weights[end // 2]
        if authors.posts_by_user[user] == 0 or user == other:
            continue
        neighbour = _own_or_weakest(graph, user, other)
        former = graph.neighbours[user, neighbour]
        former_weight = graph.edge_weight[user, neighbour]
        if former_weight > 0 and former == other:
            graph.edge_weight[user, neighbour] += weight
        elif former_weight > weight:
            graph.edge_weight[user, neighbour] -= weight
        else:
            if former_weight > 0:
                user_uses[former] -= 1
            _return_tokens(user, neighbour, authors, window, graph)
            graph.neighbours[user, neighbour] = other
            graph.edge_weight[user, neighbour] = weight
            user_uses[other] += 1


@helper
def _own_or_weakest(graph: GraphArrays, user: int, other: int) -> int:
    """Where `other` is among the user's neighbours, or else where the weakest edge is."""
    weakest = 1
    for neighbour in range(1, graph.neighbours.shape[1]):
        if graph.edge_weight[user, neighbour] > 0 and graph.neighbours[user, neighbour] == other:
            return neighbour
        if graph.edge_weight[user, neighbour] < graph.edge_weight[user, weakest]:
            weakest = neighbour
    return weakest


@helper
def _return_tokens(
    author: int, neighbour: int, authors: AuthorIndex, window: Assignments, graph: GraphArrays
) -> None:
    """The tokens that came from a departing neighbour become the author's own."""
    former = graph.neighbours[author, neighbour]
    post = authors.after_last_post[author] - 1 - authors.first_post
    while graph.author_neighbour_count[author, neighbour] > 0 and post >= 0:
        first = window.token_starts[post] - window.token_starts[0]
        end = window.token_starts[post + 1] - window.token_starts[0]
        for token in range(first, end):
            slot = window.token_slot[token]
            if graph.token_latent_user[token] == neighbour and slot >= 0 and window.counted[post]:
                graph.token_latent_user[token] = 0
                graph.author_neighbour_count[author, neighbour] -= 1
                graph.author_neighbour_count[author, 0] += 1
                graph.user_topic_count[former, slot] -= 1
                graph.user_topic_count[author, slot] += 1
                graph.user_count[former] -= 1
                graph.user_count[author] += 1
        post = authors.previous_post[post] - authors.first_post
