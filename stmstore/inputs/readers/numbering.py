"""Give the rows of one file or table their ids, and the marks by which a store knows the file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ...errors import InputError
from ..identity import content_id, numbered, short_hash
from ..occurrences import Occurrences
from ..posts import Origin, Post, Rejection
from ..values import NULL_WORDS, is_missing
from .layouts import no_text_error, option_for
from .records import Record, RowReader

# How many records may pass before one must show a usable layout.
_PATIENCE = 50
# Two files that open with this many identical rows are taken for copies of one file.
_OPENING_ROWS = 20


class PostMaker:
    def __init__(
        self,
        rows: RowReader,
        *,
        path: str | None = None,
        untimed_are_new: bool = False,
        default_id: Callable[[Any], str] | None = None,
    ) -> None:
        """`path` is given for a file that keeps its meaning when it is edited in place."""
        self.rows = rows
        self.made_ids = False
        self._untimed_are_new = untimed_are_new
        self._default_id = default_id
        self._occurrences = Occurrences()
        self._origin: Origin = (short_hash(path) if path else 0,)

    def posts(self, records: Iterable[Record]) -> Iterator[Post | Rejection]:
        """Raises InputError, before it yields, if the first records show no usable layout."""
        opening: list[Post | Rejection] = []
        columns: dict[Any, None] = {}
        rest = iter(records)
        for position, record in rest:
            opening.append(self._post(position, record))
            if isinstance(record, Mapping):
                columns |= dict.fromkeys(record)
            if len(opening) >= _PATIENCE:
                break
        if columns:
            self._check_columns(columns)
        yield from self._with_origin(opening)
        for position, record in rest:
            yield self._post(position, record)

    def more_posts(self, records: Iterable[Record]) -> list[Post | Rejection]:
        """For a file that grows, where a record of no usable layout is only rejected."""
        self.rows.found_text = True
        return self._with_origin([self._post(*record) for record in records])

    def _check_columns(self, columns: Iterable[Any]) -> None:
        name = self.rows.name
        if not self.rows.found_text:
            raise no_text_error(name, columns, self.rows.chosen)
        for field, column in self.rows.unseen.items():
            listed = ", ".join(map(str, list(columns)[:20]))
            raise InputError(
                f"{name} has no column {column!r} for {option_for(field)}; it has {listed}"
            )

    def _with_origin(self, posts: list[Post | Rejection]) -> list[Post | Rejection]:
        for post in posts:
            if isinstance(post, Post):
                post.origin = self._origin
        return posts

    def _post(self, position: Any, record: Any) -> Post | Rejection:
        post = self.rows.read(position, record)
        if isinstance(post, Rejection):
            return post
        if len(self._origin) <= _OPENING_ROWS:
            before = self._origin[-1] if len(self._origin) > 1 else ""
            self._origin += (short_hash(f"{before}{content_id(post)}"),)
        if is_missing(post.id) or (type(post.id) is str and post.id in NULL_WORDS):
            self._give_id(post, position)
        # After the id, which version 0.1.0 made from these words as they stand.
        if type(post.user) is str and post.user in NULL_WORDS:
            post.user = None
        if type(post.user_name) is str and post.user_name in NULL_WORDS:
            post.user_name = None
        if type(post.reply_to_user) is str and post.reply_to_user in NULL_WORDS:
            post.reply_to_user = None
        post.origin = self._origin
        return post

    def _give_id(self, post: Post, position: Any) -> None:
        if self._default_id:
            post.id = self._default_id(position)
        elif self._untimed_are_new and post.time is None:
            post.id = None
        else:
            first = content_id(post)
            post.repeat = self._occurrences.count(first) + 1
            post.id = numbered(first, post.repeat)
            self.made_ids = True
