"""Find the users whose tags and topics are most like one user's."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array

from ..arrays.bags import Array, number_terms
from ..results import Neighbour, Results

# Topics find the broadly alike, and tags the closely alike. Neither is known to matter more.
_TOPIC_WEIGHT = 0.5
# An account with a post or two matches perfectly by chance, and is nobody to follow.
_LEAST_POSTS = 3
# An account with this many posts has half its score.
_HALF_SURE_POSTS = 3


def similar_users(
    interests: Sequence[tuple[str, int, str, str, float]], user: str, limit: int
) -> Results[Neighbour]:
    """`interests` has (user, topic, two tags, fading) for each post."""
    found: Results[Neighbour] = Results(Neighbour._fields)
    if not any(row[0] == user for row in interests):
        return found
    authors, topics, first_tags, second_tags, factors = zip(*interests, strict=True)
    names, rows = number_terms(authors)
    own = names.index(user)
    weights = np.array(factors)
    by_topic = _cosines(rows, np.array(topics), weights * (np.array(topics) > 0), own)
    tags = first_tags + second_tags
    tag_weights = np.where([bool(tag) for tag in tags], np.tile(weights, 2), 0)
    by_tag = _cosines(np.tile(rows, 2), number_terms(tags)[1], tag_weights, own)
    scores = _TOPIC_WEIGHT * by_topic + (1 - _TOPIC_WEIGHT) * by_tag
    posts = np.bincount(rows)
    scores *= np.where(posts >= _LEAST_POSTS, posts / (posts + _HALF_SURE_POSTS), 0)
    scores[own] = 0
    best = np.argsort(-scores, kind="stable")[:limit]
    found += [
        Neighbour(names[row], round(float(scores[row]), 4)) for row in best if scores[row] > 0
    ]
    return found


def _cosines(rows: Array, columns: Array, weights: Array, own: int) -> Array:
    """Between damped counts, with what everyone shares marked down."""
    counts = coo_array((weights, (rows, columns))).tocsr()
    rarity = np.log1p(
        counts.shape[0] / (np.bincount(counts.indices, minlength=counts.shape[1]) + 1)
    )
    counts.data = np.sqrt(counts.data) * rarity[counts.indices]
    lengths = np.sqrt((counts * counts).sum(axis=1)) + 1e-30
    return counts @ counts[[own]].toarray()[0] / lengths / lengths[own]  # type: ignore[no-any-return]
