"""What callers tell a model, and what it tells them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ..bags import Array
from .labelling import Labels
from .topics import WordWeights
from .window import Tie

Run = tuple[int, int, int, float]
"""A sampler, the first post to redraw, the number of posts, and beta."""


@dataclass(frozen=True)
class Recipe:
    topics: int = 50
    window: int = 100_000
    seed: int = 0
    effort: float = 1.0
    alpha: float | None = None
    beta: float | None = None
    adaptive: bool = True
    """Give events new topics, retire faded ones, and hold back repeated posts."""


class Fit(Enum):
    """How a model that starts afresh treats the topics that its posts already have."""

    RESTORE = auto()
    """Learn from them, and change none."""
    RELABEL = auto()
    """Start from them, and label the posts again."""
    REFIT = auto()
    """Also scatter part of each post, so that unused slots get a chance and only real topics hold."""


class Past(NamedTuple):
    topics: Array = np.zeros(0, np.int32)
    """The topic id of each of the first posts, or 0."""
    live: Sequence[int] = ()
    next_id: int = 1


class Profile(NamedTuple):
    """What the user graph model knows of an author."""

    topics: dict[int, float]
    influences: dict[str, float]


@dataclass
class Lesson:
    """What learning a batch changed. A post that keeps its former topic has no new label."""

    labels: Labels = field(init=False)
    unlearned: Labels = field(init=False)
    today: int = field(init=False)
    novelty: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    ties: list[Tie] = field(default_factory=list)
    words: dict[int, WordWeights] = field(default_factory=dict)
    retired: list[int] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
