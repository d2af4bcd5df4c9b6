"""Posts that are held in memory, in the form that the engine reads."""

from collections.abc import Sequence

import orjson

from ..posts import Checked
from ..storage.arrivals import Rows
from ..storage.database import PENDING
from .engine import Directory


def as_rows(posts: Sequence[Checked]) -> Rows:
    return Rows(
        seqs=range(len(posts)),
        users=[post.user_id or None for post in posts],
        times=[post.posted_at for post in posts],
        days=[post.day for post in posts],
        texts=[post.text for post in posts],
        extras=[orjson.loads(post.extra) if post.extra else None for post in posts],
        states=[PENDING] * len(posts),
        topics=[0] * len(posts),
        datings=[post.dating for post in posts],
    )


def directory_of(posts: Sequence[Checked]) -> Directory:
    called = {post.user_name.lower(): post.user_id for post in posts if post.user_name and post.user_id}
    return Directory(
        lambda wanted: {n: called[n.lower()] for n in wanted if n.lower() in called}, lambda _: {}, lambda _: {}
    )
