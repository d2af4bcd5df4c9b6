"""Keep the few best of many candidates, inside a kernel."""

from typing import Any

from .bags import Array
from .compiled import helper


@helper
def insert_ranked(items: Array, scores: Array, row: int, item: Any, score: Any) -> None:
    """Put an item into `items[row]`, which is best first, if it beats the last one there.

    `items` and `scores` are (rows, ranks). Of equal scores, the earlier item stays ahead.
    """
    rank = scores.shape[1] - 1
    if not score > scores[row, rank]:
        return
    while rank > 0 and scores[row, rank - 1] < score:
        items[row, rank] = items[row, rank - 1]
        scores[row, rank] = scores[row, rank - 1]
        rank -= 1
    items[row, rank] = item
    scores[row, rank] = score
