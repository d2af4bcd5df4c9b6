"""While one story fills the stream, turn its posts towards each other, so that they make one group.

In a steady stream the latest posts point every way, and nothing changes.
"""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array
from ..arrays.compiled import kernel
from ..arrays.vectors import unit_rows


class LeanConfig(NamedTuple):
    recent_posts: int = 40
    """About how many posts show what the stream is about at the moment."""
    steady_length: float = 0.25
    """Their mean direction is this long by chance."""
    pull: float = 3
    """Beyond that, a post leans towards it by this many times the excess."""
    full_cosine: float = 0.3
    """A post leans in full if it is this near already, and not at all if it is unrelated."""
    time_weight: float = 1.1
    """As a share of its lean, a post also points to its time, so that two floods stay apart."""


# In posts. Together these waves tell two places in a window apart from about a thousand posts on.
_WAVELENGTHS = np.array([4300, 7100, 11_900, 31_000])


def lean_to_recent(directions: Array, config: LeanConfig) -> Array:
    """New directions for a run of posts, which have further dimensions for time."""
    posts, dimensions = directions.shape
    leaning = np.zeros((posts, dimensions + 2 * len(_WAVELENGTHS)), np.float32)
    pulls = np.zeros(posts, np.float32)
    _lean(directions, config, np.zeros(dimensions, np.float32), leaning, pulls)
    pulled = pulls.nonzero()[0]
    phases = 2 * np.pi * pulled[:, None] / _WAVELENGTHS
    waves = np.hstack([np.cos(phases), np.sin(phases)]) / np.sqrt(len(_WAVELENGTHS))
    leaning[pulled, dimensions:] = config.time_weight * pulls[pulled, None] * waves
    leaning[pulled] = unit_rows(leaning[pulled])
    return leaning


@kernel
def _lean(
    directions: Array, config: LeanConfig, recent: Array, leaning: Array, pulls: Array
) -> None:
    """leaning = direction + pull · the running mean of the directions before it, at length 1."""
    pace = np.float32(1 / config.recent_posts)
    for post in range(len(directions)):
        square = np.float32(1e-12)
        product = np.float32(0)
        for at in range(len(recent)):
            square += recent[at] * recent[at]
            product += recent[at] * directions[post, at]
        length = np.sqrt(square)
        nearness = min(max(product / length / config.full_cosine, 0.0), 1.0)
        pulls[post] = config.pull * max(length - config.steady_length, 0.0) * nearness
        recent_part = pulls[post] / length
        for at in range(len(recent)):
            leaning[post, at] = directions[post, at] + recent_part * recent[at]
            recent[at] += pace * (directions[post, at] - recent[at])
