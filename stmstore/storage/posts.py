"""Stored posts: how many are in each state, which come next, and which were set aside."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import orjson
from sqlalchemy import column, delete, func, insert, select, table, update

from ..core.posts import PostColumns
from ..limits import MOST_CHARACTERS
from ..results import LabelledPost, Results
from . import bulk
from .database import Transaction, listed
from .schema import PostState, failure, post, posts_view, state_count

# So few posts fit a batch whatever their length.
_ALWAYS_FIT = 20

_sequence = table("sqlite_sequence", column("name"), column("seq"))
_LAST_SEQ = select(func.coalesce(func.max(_sequence.c.seq), 0)).where(_sequence.c.name == post.name)
_BACKLOG = select(state_count.c.posts).where(state_count.c.state == int(PostState.PENDING))


def last_seq(tx: Transaction) -> int:
    """The highest sequence number given out so far."""
    return int(tx.value(_LAST_SEQ))


def backlog(tx: Transaction) -> int:
    return int(tx.value(_BACKLOG))


def count_by_state(tx: Transaction) -> dict[PostState, int]:
    return {PostState(state): posts for state, posts in tx.rows(select(state_count))}


def count_states_of(tx: Transaction, seqs: Sequence[int]) -> dict[PostState, int]:
    query = select(post.c.state, func.count()).where(post.c.seq.in_(listed(seqs)))
    return {PostState(state): posts for state, posts in tx.rows(query.group_by(post.c.state))}


def add_to_states(tx: Transaction, changes: Mapping[PostState, int]) -> None:
    bulk.add_to_states(tx, [(int(state), change) for state, change in changes.items() if change])


def limit_by_characters(tx: Transaction, seqs: list[int]) -> list[int]:
    """As many of the first posts as one batch may hold."""
    if len(seqs) < _ALWAYS_FIT:
        return seqs
    for taken, characters in enumerate(accumulate(bulk.text_lengths(tx, seqs)), 1):
        if characters >= MOST_CHARACTERS:
            return seqs[:taken]
    return seqs


def read(tx: Transaction, seqs: Sequence[int]) -> PostColumns:
    """Those of the posts that still exist, in the order given."""
    return PostColumns(*bulk.read_posts(tx, seqs))


def in_time_order(tx: Transaction, seqs: Sequence[int]) -> list[int]:
    """Those of the posts that still exist. Posts of one second keep their order."""
    times = dict(tx.rows(select(post.c.seq, post.c.posted_at).where(post.c.seq.in_(listed(seqs)))))
    return sorted((seq for seq in seqs if seq in times), key=times.__getitem__)


def labelled(tx: Transaction, seqs: Sequence[int]) -> Results[LabelledPost]:
    shown = (posts_view.c[name] for name in LabelledPost._fields)
    query = select(post.c.seq, *shown).join_from(
        post, posts_view, post.c.post_id == posts_view.c.post_id
    )
    found = {
        seq: LabelledPost._make([*fields, orjson.loads(keywords)])
        for seq, *fields, keywords in tx.rows(query.where(post.c.seq.in_(listed(seqs))))
    }
    return Results(LabelledPost._fields, (found[seq] for seq in seqs if seq in found))


def set_aside(tx: Transaction, seq: int, cause: str) -> None:
    tx.run(update(post).where(post.c.seq == seq).values(state=PostState.FAILED))
    tx.run(insert(failure).prefix_with("OR REPLACE").values(post=seq, cause=cause))
    add_to_states(tx, {PostState.PENDING: -1, PostState.FAILED: 1})


def retry_failed(tx: Transaction) -> int:
    """Make them pending again, and return how many there were."""
    failed = post.c.seq.in_(select(failure.c.post))
    retried = tx.run(update(post).where(failed).values(state=PostState.PENDING))
    tx.run(delete(failure))
    add_to_states(tx, {PostState.PENDING: retried, PostState.FAILED: -retried})
    return retried
