"""What `forget` and `prune` share: choosing posts, and deleting them so no import undoes it."""

from sqlalchemy import Column, Integer, MetaData, Table, delete, func, insert, select
from sqlalchemy.schema import CreateTable

from ..inputs.identity import Fingerprint
from .database import Query, Transaction
from .posts import add_to_states
from .schema import POST_AUTHOR, PostState, encoding, failure, gone, post, watch, watch_post
from .staging import id_hash

_chosen = Table(
    "chosen", MetaData(), Column("seq", Integer, primary_key=True), prefixes=["TEMPORARY"]
)

CHOSEN = select(_chosen.c.seq)
"""The sequence numbers of the posts to remove."""

_ROWS_AT_A_TIME = 20_000


def choose(tx: Transaction, seqs: Query) -> None:
    tx.run(CreateTable(_chosen, if_not_exists=True))
    tx.run(delete(_chosen))
    choose_also(tx, seqs)


def choose_also(tx: Transaction, seqs: Query) -> None:
    tx.run(insert(_chosen).prefix_with("OR IGNORE").from_select(["seq"], seqs))


def chosen_eras(bits: int) -> Query:
    return select(_chosen.c.seq.bitwise_rshift(bits))


def remove_chosen(tx: Transaction) -> int:
    """Delete the posts, and keep what recognises each of them in `gone`."""
    is_chosen = post.c.seq.in_(CHOSEN)
    columns = (
        post.c.seq,
        post.c.post_id,
        post.c.text,
        POST_AUTHOR,
        post.c.posted_at,
        post.c.dating,
        post.c.origin,
    )
    with tx.stream(select(*columns).where(is_chosen)) as posts:
        for part in posts.partitions(_ROWS_AT_A_TIME):
            tx.run_for_each(
                insert(gone).prefix_with("OR REPLACE"), [_as_gone(*row) for row in part]
            )
    by_state = tx.rows(select(post.c.state, func.count()).where(is_chosen).group_by(post.c.state))
    add_to_states(tx, {PostState(state): -posts for state, posts in by_state})
    tx.run(delete(failure).where(failure.c.post.in_(CHOSEN)))
    tx.run(delete(encoding).where(encoding.c.post.in_(CHOSEN)))
    of_any_watch = watch_post.c.watch.in_(select(watch.c.id))
    tx.run(delete(watch_post).where(of_any_watch, watch_post.c.post.in_(CHOSEN)))
    return tx.run(delete(post).where(is_chosen))


def _as_gone(
    seq: int,
    post_id: str,
    text: str,
    author: str | None,
    posted_at: str,
    dating: int,
    origin: int | None,
) -> dict[str, object]:
    fingerprint = Fingerprint.of(post_id, text, author, posted_at)
    return {
        "id_hash": id_hash(post_id),
        "post": seq,
        "text_hash": fingerprint.text,
        "author_hash": fingerprint.author,
        "posted_at": posted_at,
        "dating": dating,
        "origin": origin,
        "author": author,
    }
