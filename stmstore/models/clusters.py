"""Group posts by the direction of their vectors: spherical k-means, with merges by Ward's rule.

Neither k-means nor a Gibbs sampler can part two subjects that began in one group. So this starts
with twice as many groups as are wanted, and merges the most alike.
"""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array
from ..arrays.vectors import dot_products, lengths_of, sum_groups, unit_rows
from .window import NOBODY


class ClusterConfig(NamedTuple):
    sample_posts: int = 30_000
    """Centroids are found from this many, which is hundreds for each."""
    steps: int = 10
    """Of k-means, before the merges and again after them. Little moves after that."""
    warm_steps: int = 3
    """The same, if most groups start from former topics."""
    author_posts: float = 30
    """However much an author writes in a group, they weigh less than this many posts."""
    duplicate_cosine: float = 0.78
    """Two groups whose centroids are this near are one subject, however few that leaves."""
    least_posts: float = 15
    """A group with fewer is a scrap."""
    least_share: float = 0.15
    """So is one with this share of the mean group's weight, such as one account's."""
    challengers: float = 0.4
    """New seeds for each former topic, so that a subject that has grown since can take a place."""
    loyalty: float = 1.2
    """Merging two of the former topics costs this many times more, so that ids last."""


class Points(NamedTuple):
    directions: Array
    """(posts, dimensions), of length 1."""
    weights: Array
    """(posts,): about 1 for a post with a clear subject, and 0 for one that is not to count."""
    authors: Array
    """(posts,), or all NOBODY if a busy author is to count in full."""

    def take(self, positions: Array) -> Points:
        return Points._make(column[positions] for column in self)


def find_centroids(
    points: Points,
    former: Array,
    wanted: int,
    config: ClusterConfig,
    generator: np.random.Generator,
) -> Array:
    """At most `wanted` centroids as rows, starting from the `former` ones."""
    counted = points.weights.nonzero()[0]
    if len(counted) > config.sample_posts:
        counted = np.sort(generator.choice(counted, config.sample_posts, replace=False))
    sample = points.take(counted)

    new_count = max(2 * (wanted - len(former)), 0) + round(config.challengers * len(former))
    chances = sample.weights.astype(np.float64)
    if len(former):
        # As in k-means++, the posts that fit no former topic are the likeliest seeds.
        chances *= (1.01 - nearest(sample.directions, former)[1]) ** 2
    seeds = generator.choice(
        len(counted), min(new_count, len(counted)), replace=False, p=chances / chances.sum()
    )
    if len(former) > wanted / 2:
        config = config._replace(steps=config.warm_steps)
    sums, _ = _k_means(sample, np.vstack([former, sample.directions[seeds]]), config)
    sums = _merge(sums, len(former), wanted, config)
    sums, sizes = _k_means(sample, unit_rows(sums), config)

    masses = lengths_of(sums)
    is_whole = (sizes >= config.least_posts) & (masses >= config.least_share * masses.mean())
    is_whole[masses.argmax()] = True
    return unit_rows(_merge(sums[is_whole], 0, wanted, config))


def nearest(directions: Array, centroids: Array) -> tuple[Array, Array]:
    """Each direction's nearest centroid, and its cosine with it."""
    cosines = dot_products(directions, centroids.T)
    groups = cosines.argmax(axis=1)
    return groups, cosines[np.arange(len(groups)), groups]


def group_sums(points: Points, groups: Array, count: int, config: ClusterConfig) -> Array:
    """The weighted sum of each group's directions, with busy authors held back. -1 is no group."""
    weights = points.weights
    is_signed = (points.authors != NOBODY) & (groups >= 0)
    if is_signed.any():
        keys = points.authors[is_signed].astype(np.int64) * count + groups[is_signed]
        _, of_post, posts = np.unique(keys, return_inverse=True, return_counts=True)
        weights = weights.copy()
        weights[is_signed] /= 1 + posts[of_post] / config.author_posts
    return sum_groups(points.directions, weights, groups, count)


def _k_means(points: Points, centroids: Array, config: ClusterConfig) -> tuple[Array, Array]:
    """Each group's weighted sum, and its number of posts."""
    for _ in range(config.steps):
        groups, _ = nearest(points.directions, centroids)
        sums = group_sums(points, groups, len(centroids), config)
        centroids = unit_rows(sums)
    return sums, np.bincount(groups, minlength=len(centroids))


def _merge(sums: Array, former_count: int, wanted: int, config: ClusterConfig) -> Array:
    """Merging two groups costs |a| + |b| - |a + b|, which is the fit that their posts lose."""
    sums = sums.astype(np.float64)
    products = sums @ sums.T
    is_former = np.arange(len(sums)) < former_count
    remaining = products.diagonal() > 0

    def costs_of(group: int) -> tuple[Array, Array]:
        """With each other group: the cost, and the same for duplicates alone."""
        squares = products.diagonal()
        lengths = np.sqrt(squares)
        joined = np.sqrt(np.maximum(squares[group] + squares + 2 * products[group], 0))
        costs = lengths[group] + lengths - joined
        costs[is_former & is_former[group]] *= config.loyalty
        costs[~(remaining & remaining[group])] = costs[group] = np.inf
        is_duplicate = products[group] > config.duplicate_cosine * lengths[group] * lengths
        return costs, np.where(is_duplicate, costs, np.inf)

    costs, duplicate_costs = np.stack([costs_of(group) for group in range(len(sums))], axis=1)
    while True:
        allowed = duplicate_costs if duplicate_costs.min() < np.inf else costs
        if allowed is costs and remaining.sum() <= wanted:
            return sums[remaining].astype(np.float32)
        kept, merged = sorted(divmod(int(allowed.argmin()), len(sums)))
        sums[kept] += sums[merged]
        products[kept] = products[:, kept] = sums @ sums[kept]
        remaining[merged] = False
        for group in (kept, merged):
            costs[group], duplicate_costs[group] = costs_of(group)
            costs[:, group], duplicate_costs[:, group] = costs[group], duplicate_costs[group]
