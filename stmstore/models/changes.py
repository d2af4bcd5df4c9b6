"""What becomes of a topic. The storage layer reads this too, so it imports no NumPy."""

from enum import StrEnum
from typing import NamedTuple

WordWeights = list[tuple[str, float]]
"""A topic's top words, best first."""


class ChangeKind(StrEnum):
    BIRTH = "birth"
    DRIFT = "drift"
    MERGE = "merge"
    SPLIT = "split"
    RETIREMENT = "retirement"


class TopicChange(NamedTuple):
    """Every kind but a birth ends the topic."""

    topic_id: int
    kind: ChangeKind
    other_id: int | None = None
    """The topic that carries on from it."""
