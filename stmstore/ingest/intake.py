"""Check posts and commit them as pending, from one caller or from many threads at once."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import tzinfo
from functools import lru_cache
from typing import Any

from ..errors import BacklogFullError, InputError
from ..file_names import SUFFIXES
from ..posts import Checked, Checker, IngestReport, Post, Rejection
from ..storage import arrivals
from ..storage.database import Database

_CHUNK = 20_000
_FIELDS = frozenset(field.name for field in fields(Post))
_FILE_NAME = re.compile(rf"(?!.*://).{{1,500}}(?:{'|'.join(map(re.escape, [*SUFFIXES, '.gz']))})", re.IGNORECASE)


def as_posts(posts: Any) -> Iterable[Any]:
    """What `ingest` and `submit` take: posts, one post alone, a file's path, or a data frame."""
    if isinstance(posts, list):
        return posts
    if isinstance(posts, str) and _FILE_NAME.fullmatch(posts):
        raise InputError(f"{posts!r} looks like a file name; pass read_posts(name), or a list if it is a post")
    if isinstance(posts, str | Post | Mapping):
        return [posts]
    if isinstance(posts, os.PathLike) or hasattr(posts, "columns") and hasattr(posts, "shape"):
        from ..readers import read_posts

        return read_posts(posts)
    if isinstance(posts, bytes) or not isinstance(posts, Iterable):
        raise InputError(f"expected posts, a data frame or a path, and got a {type(posts).__name__}")
    return posts


@lru_cache(maxsize=256)
def _has_other_names(keys: tuple[Any, ...]) -> bool:
    from ..readers.formats import FIELDS, ORDINARY
    from ..readers.layouts import plain_name

    spare = {plain_name(key) for key in keys if key not in FIELDS}
    return any(field not in keys and not spare.isdisjoint(getattr(ORDINARY, field).split()) for field in FIELDS)


def _with_columns_read(posts: Iterable[Any]) -> Iterator[Any]:
    """A dict with a key such as `user_id` or `created_at` is read as a file's row would be."""
    maker = None
    for position, item in enumerate(posts, 1):
        if type(item) is dict and not _FIELDS.issuperset(item) and _has_other_names(tuple(item)):
            from ..readers.records import PostMaker

            maker = maker or PostMaker("posts", {}, untimed_are_new=True)
            yield maker.post(position, item)
        else:
            yield item


def checked_chunks(posts: Any, zone: tzinfo | None, report: IngestReport) -> Iterator[list[Checked]]:
    """Good posts in chunks of bounded size. If the input fails, those read so far come first."""
    check, chunk, characters = Checker(zone).check, list[Checked](), 0
    try:
        for position, item in enumerate(_with_columns_read(as_posts(posts)), 1):
            row = check(item, position)
            if isinstance(row, Rejection):
                report.reject(row)
                continue
            chunk.append(row)
            characters += len(row.text)
            if len(chunk) >= _CHUNK or characters >= arrivals.MOST_CHARACTERS:
                yield chunk
                chunk, characters = [], 0
    except Exception:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


@dataclass
class _Request:
    posts: list[Checked]
    report: IngestReport
    done: bool = False
    error: BaseException | None = None


class GroupCommit:
    """Whichever thread gets to the database first commits for all that are waiting."""

    def __init__(self, database: Database, max_backlog: Callable[[], int]) -> None:
        self._database, self._max_backlog = database, max_backlog
        self._waiting: list[_Request] = []
        self._changed = threading.Condition()
        self._committing = False

    def submit(self, posts: list[Checked], report: IngestReport) -> None:
        request = _Request(posts, report)
        with self._changed:
            self._waiting.append(request)
            self._changed.wait_for(lambda: request.done or not self._committing)
            group = [] if request.done else self._waiting
            if group:
                self._waiting, self._committing = [], True
        if group:
            self._commit(group)
        if request.error:
            raise request.error

    def _commit(self, group: list[_Request]) -> None:
        try:
            with self._database.write() as session:
                room = self._max_backlog() - arrivals.backlog(session)
                for request in group:
                    if len(request.posts) > room:
                        request.error = BacklogFullError(
                            f"{len(request.posts):,} posts refused: the backlog has room for {max(room, 0):,} more; "
                            "let follow() catch up, or raise max_backlog"
                        )
                    else:
                        room -= len(request.posts)
                arrivals.stage_together(session, [(each.posts, each.report) for each in group if not each.error])
        except BaseException as error:
            for request in group:
                request.error = error
        finally:
            with self._changed:
                for request in group:
                    request.done = True
                self._committing = False
                self._changed.notify_all()
