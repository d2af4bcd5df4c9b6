"""Store checked posts as pending, each once, whatever their ids."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import blake2b

import orjson

from .. import identity
from ..identity import Fingerprint, Holder, Verdict
from ..posts import Checked, Dating, IdKind, IngestReport
from . import arrivals, clock
from .database import ERA_BITS, PENDING, Session, to_json

Call = tuple[Sequence[Checked], IngestReport]
"""One caller's posts, and the report that tells what became of them."""

AUTHOR = "coalesce(user_id, json_extract(extra, '$.user_name'))"
"""In SQL: a post's author, who may be known only by name."""


def id_hash(post_id: str) -> str:
    return b64encode(blake2b(post_id.encode(), digest_size=12).digest()).decode()


def stage(session: Session, calls: Sequence[Call], *, via_inbox: bool = False) -> None:
    """All callers share one set of statements, since each may have to wait for the GIL."""
    posts = [post for own, _ in calls for post in own]
    reports = [report for own, report in calls for _ in own]
    if not posts:
        return
    stager = _Stager(session, posts, via_inbox)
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

    def __init__(self, session: Session, posts: list[Checked], via_inbox: bool) -> None:
        self._session = session
        self._posts = posts
        self._via_inbox = via_inbox
        self._datings = clock.datings(session, posts)
        marks = dict.fromkeys(tuple(post.origin) for post in posts)
        numbers = {origin: _origin_number(session, origin) for origin in marks if origin}
        self._origins = [numbers[tuple(post.origin)] if post.origin else 0 for post in posts]

    def repeated_contents(self) -> dict[int, Verdict]:
        """The posts without ids that have come before, perhaps with their time spelt otherwise."""
        keys = {index: post.content_key for index, post in enumerate(self._posts) if post.content_key}
        if not keys:
            return {}
        given = to_json(list(keys.values()))
        sql = "SELECT json_group_array(value) FROM json_each(?) CROSS JOIN content ON content.key = value"
        known = set(orjson.loads(self._session.value(sql, given)))
        self._session.run("INSERT OR IGNORE INTO content SELECT value FROM json_each(?)", given)
        repeated = {}
        for index, key in keys.items():
            if key in known:
                repeated[index] = Verdict.DUPLICATE
            known.add(key)
        return repeated

    def lengthen_ids(self, indexes: Sequence[int]) -> None:
        for index in indexes:
            post = self._posts[index]
            self._posts[index] = post._replace(post_id=identity.longer_id(post, self._origins[index]))

    def insert(self, indexes: Sequence[int]) -> dict[int, Verdict]:
        """Store the posts whose ids are free, and judge the rest."""
        session, posts = self._session, self._posts
        holders = _former_holders(session, [posts[index].post_id for index in indexes])
        fresh = [index for index in indexes if posts[index].post_id not in holders] if holders else indexes
        since = arrivals.horizon(session) + 1
        stored = session.run_on(
            "INSERT OR IGNORE INTO post "
            "(era, via_inbox, post_id, user_id, posted_at, local_day, text, extra, dating, origin) "
            f"SELECT {since >> ERA_BITS}, {int(self._via_inbox)}, column1, nullif(column2, ''), column3, "
            "nullif(column4, substr(column3, 1, 10)), column5, nullif(column6, ''), column7, "
            "nullif(column8, 0) FROM ({rows})",
            [(*posts[index][:6], self._datings[index], self._origins[index]) for index in fresh],
        )
        refused = self._not_stored(indexes, since) if stored < len(indexes) else {}
        if stored:
            session.count({PENDING: stored})
            arrivals.note_names(session, [posts[i] for i in fresh if i not in refused], since)
        holders |= _holders(session, [posts[index].post_id for index in refused])
        return {
            index: identity.compare(posts[index], self._origins[index] or None, holders[post_id])
            for index, post_id in refused.items()
        }

    def _not_stored(self, indexes: Sequence[int], since: int) -> dict[int, str]:
        sql = "SELECT json_group_array(post_id) FROM post WHERE seq >= ?"
        stored = set(orjson.loads(self._session.value(sql, since)))
        refused = {}
        for index in indexes:
            post_id = self._posts[index].post_id
            if post_id in stored:
                stored.remove(post_id)
            else:
                refused[index] = post_id
        return refused


def _origin_number(session: Session, origin: Sequence[int]) -> int:
    """A file is one that came before if it has its path, or opens with the rows that it had."""
    path, *openings = origin
    number = session.value(
        "SELECT min(id) FROM (SELECT id FROM origin WHERE path = nullif(?, 0) "
        "UNION ALL SELECT origin.id FROM json_each(?) CROSS JOIN origin ON opening = value)",
        path,
        to_json(openings),
    )
    if number is None:
        sql = "INSERT INTO origin (path, opening) VALUES (?, ?) RETURNING id"
        return int(session.value(sql, path, openings[-1]))
    sql = "UPDATE origin SET opening = ?, path = iif(path, path, ?) WHERE id = ?"
    session.run(sql, openings[-1], path, number)
    return int(number)


def _holder(fingerprint: Fingerprint, dating: int, origin: int | None, forgotten: bool) -> Holder:
    if dating in (Dating.MISSING, Dating.ARRIVAL):
        fingerprint = fingerprint._replace(posted_at=None)
    return Holder(fingerprint, origin, dating == Dating.UNRECORDED, forgotten)


def _holders(session: Session, post_ids: Sequence[str]) -> dict[str, Holder]:
    if not post_ids:
        return {}
    rows = session.rows(
        f"SELECT post_id, text, {AUTHOR}, posted_at, dating, origin "
        "FROM json_each(?) CROSS JOIN post ON post_id = value",
        to_json(post_ids),
    )
    return {
        post_id: _holder(Fingerprint.of(post_id, text, author, time), dating, origin, forgotten=False)
        for post_id, text, author, time, dating, origin in rows
    }


def _former_holders(session: Session, post_ids: Sequence[str]) -> dict[str, Holder]:
    """The pruned and forgotten posts that had these ids."""
    if not session.value("SELECT 1 FROM gone LIMIT 1"):
        return {}
    rows = session.rows(
        "SELECT key, text_hash, author_hash, posted_at, dating, origin, forgotten "
        "FROM json_each(?) CROSS JOIN gone ON id_hash = value",
        to_json([id_hash(post_id) for post_id in post_ids]),
    )
    return {
        post_ids[index]: _holder(Fingerprint(text, author, time), dating, origin, bool(forgotten))
        for index, text, author, time, dating, origin, forgotten in rows
    }


def note_contents_of_first_format(session: Session) -> None:
    """Format 0001 kept no content keys. Its derived ids are 24 hex digits, and perhaps a number."""
    rows = session.rows(
        f"SELECT text, {AUTHOR}, posted_at, json_extract(extra, '$.reply_to_user'), "
        "coalesce(nullif(CAST(substr(post_id, 26) AS INTEGER), 0), 1) FROM post "
        "WHERE substr(post_id, 1, 24) GLOB ? AND substr(post_id, 25, 1) IN ('', '-')",
        "[0-9a-f]" * 24,
    )
    keys = [identity.content_key(*row) for row in rows]
    session.run("INSERT OR IGNORE INTO content SELECT value FROM json_each(?)", to_json(keys))
