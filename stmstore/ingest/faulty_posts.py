"""Find the posts that break the text stage, as against a fault that any post would meet."""

from collections.abc import Sequence

from ..posts import Checked
from ..settings import Settings
from ..storage.arrivals import Rows
from ..storage.database import PENDING
from .engine import Engine
from .rows import as_rows, directory_of

_HARMLESS = [
    Checked("", "someone", "", "1970-01-01", text, "", "", "")
    for text in ("#天气# 今天的天气很好 @朋友", "fine weather")
]


def faulty_posts(settings: Settings, rows: Rows) -> dict[int, str]:
    """The cause for each pending post that fails alone. Empty if harmless posts fail too."""
    engine = Engine(settings)

    def failure(posts: Rows) -> str | None:
        try:
            engine.read(posts, directory_of([]))
        except Exception as error:
            return f"{type(error).__name__}: {error}"[:500]
        return None

    def search(positions: Sequence[int]) -> dict[int, str]:
        cause = failure(rows.take(positions))
        if cause is None:
            return {}
        if len(positions) == 1:
            return {rows.seqs[positions[0]]: cause}
        middle = len(positions) // 2
        return search(positions[:middle]) | search(positions[middle:])

    pending = [position for position, state in enumerate(rows.states) if state == PENDING]
    return search(pending) if pending and failure(as_rows(_HARMLESS)) is None else {}
