"""Erase posts and users from every row. The writer then clears the files."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, func, insert, or_, select, true, update

from ...inputs.identity import LONGER_ID_MARK, is_platform_id
from .. import clock, events, log, topics
from ..database import Query, Transaction, listed
from ..posts import last_seq
from ..removal import CHOSEN, choose, choose_also, chosen_eras, remove_chosen
from ..schema import (
    ERA_BITS,
    INTEREST_ERA_BITS,
    POST_AUTHOR,
    POST_USER_NAME,
    PROCESSED,
    TAG_COLUMNS,
    alias,
    edge,
    event_post,
    gone,
    interest,
    post,
    pruned_word,
)
from ..staging import id_hash
from .authors import erase_authors, erase_references
from .quotes import erase_pruned_quotes, erase_quotes
from .rejections import erase_rejections
from .words import erase_words

_IS_CHOSEN = post.c.seq.in_(CHOSEN)


class Request(NamedTuple):
    user: str | None
    post_ids: Sequence[str]
    until: int | None = None
    """The last post that was stored when the request was made. Version 0.1.0 did not say."""


def forget(tx: Transaction, request: Request) -> int:
    """Returns how many stored posts were erased. Pruned ones do not count."""
    until = last_seq(tx) if request.until is None else request.until
    # The inbox is taken in order, so what has come through it came before the request.
    came_before = or_(post.c.seq <= until, post.c.via_inbox == 1)
    _choose_posts(tx, request, came_before)

    keywords = func.json_each(post.c.keywords).table_valued("value")
    words = _values(
        tx, select(keywords.c.value).join_from(post, keywords, true()).where(_IS_CHOSEN)
    )
    names = _values(tx, select(POST_USER_NAME).where(_IS_CHOSEN))
    post_ids = _values(tx, select(post.c.post_id).where(_IS_CHOSEN))
    if request.user:
        names |= _values(tx, select(alias.c.name).where(alias.c.user_id == request.user))
    own_names = {request.user, *names} if request.user else set()
    words |= erase_quotes(tx, own_names, came_before)
    _uncount_chosen(tx)
    removed = remove_chosen(tx)
    authors = _mark_forgotten(tx, request)
    words |= erase_pruned_quotes(tx, own_names)
    words |= _erase_history(tx)
    events.drop_empty(tx)

    if request.user:
        erase_references(tx, request.user, own_names, came_before)
        authors.add(request.user)
    erase_authors(tx, authors, names)
    erase_words(tx, words)
    erase_rejections(tx, own_names, set(request.post_ids), post_ids)
    # Even if no row was left, an earlier prune leaves text in free pages and in checkpoints.
    log.start_epoch(tx)
    log.set_cleanup(tx, log.Cleanup.VACUUM)
    return removed


def _values(tx: Transaction, query: Query) -> set[str]:
    return {value for value in tx.column(query.distinct()) if value}


def _choose_posts(tx: Transaction, request: Request, came_before: ColumnElement[bool]) -> None:
    choose(tx, select(post.c.seq).where(post.c.post_id.in_(listed(request.post_ids))))
    # A platform's id names one post, even if a second version of it was kept under a longer id.
    given_id = func.substr(post.c.post_id, 1, func.instr(post.c.post_id, LONGER_ID_MARK) - 1)
    if platform_ids := list(filter(is_platform_id, request.post_ids)):
        choose_also(tx, select(post.c.seq).where(given_id.in_(listed(platform_ids))))
    if request.user:
        choose_also(tx, select(post.c.seq).where(POST_AUTHOR.is_(request.user), came_before))


def _uncount_chosen(tx: Transaction) -> None:
    def count_by(*columns: Any, where: ColumnElement[bool]) -> dict[Any, int]:
        rows = tx.rows(select(*columns, func.count()).where(_IS_CHOSEN, where).group_by(*columns))
        return {(first, second): -posts for first, second, posts in rows}

    topics.count_posts(tx, count_by(post.c.topic, post.c.day, where=post.c.topic.is_not(None)))
    is_processed = post.c.state.in_(PROCESSED)
    clock.count_posts(tx, count_by(post.c.day, post.c.dating, where=is_processed))


def _mark_forgotten(tx: Transaction, request: Request) -> set[str]:
    """Add the pruned posts to the chosen ones, and return the authors of them all."""
    hashes = [id_hash(post_id) for post_id in request.post_ids]
    # A notice to delete a post may overtake the post.
    unseen = [{"id_hash": hashed, "post": 0, "forgotten": 1} for hashed in hashes]
    tx.run_for_each(insert(gone).prefix_with("OR IGNORE"), unseen)
    choose_also(tx, select(gone.c.post).where(gone.c.post > 0, gone.c.id_hash.in_(listed(hashes))))
    if request.user:
        choose_also(tx, select(gone.c.post).where(gone.c.author == request.user))
    authors = _values(tx, select(gone.c.author).where(gone.c.post.in_(CHOSEN)))
    tx.run(update(gone).where(gone.c.post.in_(CHOSEN)).values(author=None, forgotten=1))
    return authors


def _erase_history(tx: Transaction) -> set[str]:
    """Delete the tags and edges that the chosen posts made, and return the words among them."""
    tagged = (interest.c.era.in_(chosen_eras(INTEREST_ERA_BITS)), interest.c.post.in_(CHOSEN))
    words = {tag for row in tx.rows(select(*TAG_COLUMNS).where(*tagged)) for tag in row if tag}
    words |= _values(tx, select(pruned_word.c.word).where(pruned_word.c.post.in_(CHOSEN)))
    tx.run(delete(interest).where(*tagged))
    tx.run(delete(edge).where(edge.c.era.in_(chosen_eras(ERA_BITS)), edge.c.post.in_(CHOSEN)))
    tx.run(delete(event_post).where(event_post.c.post.in_(CHOSEN)))
    tx.run(delete(pruned_word).where(pruned_word.c.post.in_(CHOSEN)))
    return words
