"""Store checked posts as pending, each once, whatever their ids."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import orjson
from sqlalchemy import false, func, insert, literal, or_, select, update

from ..inputs import identity
from ..inputs.identity import Fingerprint, Holder, Verdict
from ..inputs.posts import Checked, Dating, IdKind, IngestReport
from . import bulk, clock, schema, users
from .database import Transaction, listed
from .posts import add_to_states, last_seq
from .schema import ERA_BITS, POST_AUTHOR, PostState, content, gone

Call = tuple[Sequence[Checked], IngestReport]
"""One caller's posts, and the report that tells what became of them."""

_ANY_GONE = select(literal(1)).select_from(gone).limit(1)


def id_hash(post_id: str) -> str:
    return b64encode(blake2b(post_id.encode(), digest_size=12).digest()).decode()


def stage(tx: Transaction, calls: Sequence[Call], *, via_inbox: bool = False) -> None:
    """All callers share one set of statements, since each may have to wait for the GIL."""
    posts = [post for own, _ in calls for post in own]
    reports = [report for own, report in calls for _ in own]
    if not posts:
        return
    stager = _Stager(tx, posts, via_inbox)
    refused = stager.repeated_contents()
    refused |= stager.insert([index for index in range(len(posts)) if index not in refused])
    collided = [index for index, verdict in refused.items() if verdict is Verdict.ANOTHER_POST]
    if collided:
        stager.lengthen_ids(collided)
        refused_again = stager.insert(collided)
        for index in collided:
            if index in refused_again:
                refused[index] = refused_again[index]
            else:
                del refused[index]
                if posts[index].id_kind != IdKind.DERIVED:
                    reports[index].renamed += 1

    for own, report in calls:
        report.accepted += len(own)
    for index, verdict in sorted(refused.items()):
        reports[index].accepted -= 1
        if verdict is Verdict.EDIT:
            reports[index].note_edit(posts[index])
        else:
            reports[index].duplicates += 1


class _Stager:
    """Its methods take and give positions in `posts`."""

    def __init__(self, tx: Transaction, posts: list[Checked], via_inbox: bool) -> None:
        self._tx = tx
        self._posts = posts
        self._via_inbox = via_inbox
        self._datings = clock.datings(tx, posts)
        marks = dict.fromkeys(tuple(post.origin) for post in posts)
        numbers = {origin: _origin_number(tx, origin) for origin in marks if origin}
        self._origins = [numbers[tuple(post.origin)] if post.origin else 0 for post in posts]

    def repeated_contents(self) -> dict[int, Verdict]:
        """The posts without ids that have come before, perhaps with their time spelt otherwise."""
        keys = {
            index: post.content_key for index, post in enumerate(self._posts) if post.content_key
        }
        if not keys:
            return {}
        known = set(
            self._tx.column(select(content.c.key).where(content.c.key.in_(listed(keys.values()))))
        )
        add_content_keys(self._tx, keys.values())
        repeated = {}
        for index, key in keys.items():
            if key in known:
                repeated[index] = Verdict.DUPLICATE
            known.add(key)
        return repeated

    def lengthen_ids(self, indexes: Sequence[int]) -> None:
        for index in indexes:
            post = self._posts[index]
            self._posts[index] = post._replace(
                post_id=identity.longer_id(post, self._origins[index])
            )

    def insert(self, indexes: Sequence[int]) -> dict[int, Verdict]:
        """Store the posts whose ids are free, and judge the rest."""
        tx, posts = self._tx, self._posts
        holders = _former_holders(tx, [posts[index].post_id for index in indexes])
        fresh = (
            [index for index in indexes if posts[index].post_id not in holders]
            if holders
            else indexes
        )
        since = last_seq(tx) + 1
        # A checked post's first six fields are the first six of the statement.
        rows = [(*posts[index][:6], self._datings[index], self._origins[index]) for index in fresh]
        stored = bulk.insert_posts(tx, since >> ERA_BITS, self._via_inbox, rows)
        refused = self._not_stored(indexes, since) if stored < len(indexes) else {}
        if stored:
            add_to_states(tx, {PostState.PENDING: stored})
            users.note_names(tx, [posts[i] for i in fresh if i not in refused], since)
        holders |= _holders(tx, [posts[index].post_id for index in refused])
        return {
            index: identity.compare(posts[index], self._origins[index] or None, holders[post_id])
            for index, post_id in refused.items()
        }

    def _not_stored(self, indexes: Sequence[int], since: int) -> dict[int, str]:
        new_ids = select(func.json_group_array(schema.post.c.post_id)).where(
            schema.post.c.seq >= since
        )
        stored = set(orjson.loads(self._tx.value(new_ids)))
        refused = {}
        for index in indexes:
            post_id = self._posts[index].post_id
            if post_id in stored:
                stored.remove(post_id)
            else:
                refused[index] = post_id
        return refused


def _origin_number(tx: Transaction, origin: Sequence[int]) -> int:
    """A file is one that came before if it has its path, or opens with the rows that it had."""
    path, *openings = origin
    table = schema.origin
    same_path = table.c.path == path if path else false()
    same_opening = table.c.opening.in_(listed(openings))
    number = tx.value(select(func.min(table.c.id)).where(or_(same_path, same_opening)))
    if number is None:
        return int(
            tx.value(insert(table).values(path=path, opening=openings[-1]).returning(table.c.id))
        )
    tx.run(update(table).where(table.c.id == number).values(opening=openings[-1]))
    return int(number)


def add_content_keys(tx: Transaction, keys: Iterable[int]) -> None:
    tx.run(insert(content).prefix_with("OR IGNORE").from_select(["key"], listed(keys)))


def _holder(fingerprint: Fingerprint, dating: int, origin: int | None, forgotten: bool) -> Holder:
    if dating in (Dating.MISSING, Dating.ARRIVAL):
        fingerprint = fingerprint._replace(posted_at=None)
    return Holder(fingerprint, origin, dating == Dating.UNRECORDED, forgotten)


def _holders(tx: Transaction, post_ids: Sequence[str]) -> dict[str, Holder]:
    if not post_ids:
        return {}
    post = schema.post.c
    query = select(post.post_id, post.text, POST_AUTHOR, post.posted_at, post.dating, post.origin)
    rows = tx.rows(query.where(post.post_id.in_(listed(post_ids))))
    return {
        post_id: _holder(
            Fingerprint.of(post_id, text, author, time), dating, origin, forgotten=False
        )
        for post_id, text, author, time, dating, origin in rows
    }


def _former_holders(tx: Transaction, post_ids: Sequence[str]) -> dict[str, Holder]:
    """The pruned and forgotten posts that had these ids."""
    if not tx.value(_ANY_GONE):
        return {}
    ids = {id_hash(post_id): post_id for post_id in post_ids}
    return {
        ids[row.id_hash]: _holder(
            Fingerprint(row.text_hash, row.author_hash, row.posted_at),
            row.dating,
            row.origin,
            bool(row.forgotten),
        )
        for row in tx.rows(select(gone).where(gone.c.id_hash.in_(listed(ids))))
    }
