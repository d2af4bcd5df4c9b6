"""Users' names and edges."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, exists, literal, or_, select

from ..errors import SettingsError
from ..inputs.identity import short_hash
from ..inputs.posts import Checked
from ..results import Neighbour, Results
from . import bulk
from .database import Transaction, listed, to_json
from .schema import (
    POST_AUTHOR,
    SUPPLIED_ERA,
    alias,
    edge,
    forgotten_name,
    interest,
    post,
    user_influences_view,
)

OpenTransaction = Callable[[], AbstractContextManager[Transaction]]

_ANY_FORGOTTEN = select(literal(1)).select_from(forgotten_name).limit(1)
_ANY_SUPPLIED = select(literal(1)).where(edge.c.era == SUPPLIED_ERA).limit(1)
_STRONGEST_SUPPLIED = (
    select(edge.c.other, edge.c.weight)
    .where(edge.c.era == SUPPLIED_ERA, edge.c.user_id == bindparam("user"))
    .order_by(edge.c.weight.desc(), edge.c.other)
    .limit(bindparam("limit"))
)
_HAS_POSTS = select(
    or_(
        exists().where(post.c.user_id == bindparam("user")),
        exists().where(interest.c.user_id == bindparam("user")),
    )
)


@dataclass(frozen=True)
class StoredUsers:
    """A `UserDirectory` of the store as it was at post `last_seq`, so a replay sees the same."""

    transaction: OpenTransaction
    last_seq: int

    def ids_by_name(self, names: Iterable[str]) -> Mapping[str, str]:
        with self.transaction() as tx:
            return bulk.ids_by_name(tx, list(names), self.last_seq)

    def forgotten_until(self, names: Iterable[str]) -> Mapping[str, int]:
        with self.transaction() as tx:
            if not tx.value(_ANY_FORGOTTEN):
                return {}
            hashes = {name: name_hash(name) for name in names}
            found = forgotten_name.c.name_hash.in_(listed(hashes.values()))
            until = dict(tx.rows(select(forgotten_name).where(found)))
        return {name: until[hashed] for name, hashed in hashes.items() if hashed in until}

    def follows(
        self, users: Iterable[str], limit: int
    ) -> Mapping[str, Sequence[tuple[str, float]]]:
        with self.transaction() as tx:
            if not tx.value(_ANY_SUPPLIED):
                return {}
            return {user: tx.rows(_STRONGEST_SUPPLIED, user=user, limit=limit) for user in users}


def name_hash(name: str) -> int:
    return short_hash(name.lower())


def note_names(tx: Transaction, posts: Sequence[Checked], since: int) -> None:
    """Record what mentions call each author, and point earlier mentions of that name at them."""
    names = {
        each.user_name: each.user_id for each in reversed(posts) if each.user_name and each.user_id
    }
    if not bulk.insert_aliases(tx, [(name, user, since) for name, user in names.items()]):
        return
    is_new = (
        alias.c.since == since,
        alias.c.name.in_(listed(names)),
        alias.c.user_id != alias.c.name.collate("BINARY"),
    )
    new_names = select(alias.c.name.collate("BINARY")).where(*is_new)
    earlier = select(edge).where(
        edge.c.user_id.in_(new_names),
        edge.c.relation.in_(["mention", "reply"]),
        ~exists().where(post.c.user_id == edge.c.user_id),
    )
    for era, name, seq, other, relation, weight in tx.rows(earlier):
        same_post = (edge.c.era == era, edge.c.post == seq, edge.c.relation == relation)
        for start, end in ((name, other), (other, name)):
            tx.run(delete(edge).where(*same_post, edge.c.user_id == start, edge.c.other == end))
        bulk.add_edges(tx, [(era, names[name], seq, other, relation, weight)])


def supply_edges(tx: Transaction, edges: Sequence[tuple[str, str, float]]) -> None:
    bulk.add_edges(
        tx, [(SUPPLIED_ERA, user, 0, other, "follow", weight) for user, other, weight in edges]
    )


def has_posts(tx: Transaction, user: str) -> bool:
    """Pruned posts count, if they left tags."""
    return bool(tx.value(_HAS_POSTS, user=user))


def id_of(tx: Transaction, user: str) -> str:
    """An author's id, given either that or the name that mentions use."""
    named = tx.value(select(alias.c.user_id).where(alias.c.name == user.lstrip("@")))
    return user if named is None or has_posts(tx, user) else str(named)


def insist_on_id(tx: Transaction, user: str | None) -> None:
    """Names change hands, so nobody is erased by name, unless their posts have no id for them."""
    if not user or (known := id_of(tx, user)) == user:
        return
    if not tx.value(select(exists().where(POST_AUTHOR.is_(user)))):
        raise SettingsError(
            f"forget takes an id, and {user} is the name of the user whose id is {known}"
        )


def save_profiles(tx: Transaction, profiles: Mapping[str, Sequence[object]]) -> None:
    bulk.upsert_profiles(tx, [(user, *map(to_json, profile)) for user, profile in profiles.items()])


def influences(tx: Transaction, user: str) -> Results[Neighbour]:
    view = user_influences_view.c
    query = select(view.other_user_id, view.share).where(view.user_id == user)
    rows = tx.rows(query.order_by(view.share.desc(), view.other_user_id))
    return Results(Neighbour._fields, map(Neighbour._make, rows))
