"""Posts that are held in memory, in the form that the engine reads."""

from collections.abc import Sequence

import orjson

from ..posts import Checked
from ..storage.arrivals import Rows
from ..storage.database import PENDING
from .engine import Directory


def as_rows(posts: Sequence[Checked]) -> tuple[Rows, Directory]:
    _, users, times, days, texts, extras, names, _ = zip(*posts, strict=True) if posts else [()] * 8
    rows = Rows(
        range(len(posts)), [user or None for user in users], times, days, texts,
        [orjson.loads(extra) if extra else None for extra in extras], [PENDING] * len(posts), [0] * len(posts),
    )  # fmt: skip
    called = {name.lower(): user for name, user in zip(names, users, strict=True) if name and user}
    return rows, Directory(lambda wanted: {n: called[n.lower()] for n in wanted if n.lower() in called}, lambda _: {})
