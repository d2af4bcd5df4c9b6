"""Posts column by column, as the engine reads them, and what it must know of their users."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import orjson

from ..inputs.posts import Checked


class PostColumns(NamedTuple):
    seqs: Sequence[int]
    """Each post's sequence number in its store."""
    users: Sequence[str | None]
    times: Sequence[str]
    days: Sequence[str]
    datings: Sequence[int]
    texts: Sequence[str]
    extras: Sequence[dict[str, Any] | None]
    is_pending: Sequence[bool]
    topic_ids: Sequence[int]
    """The topic that each post has so far, or 0."""

    @classmethod
    def of(cls, posts: Sequence[Checked]) -> PostColumns:
        """For posts that are in no store."""
        return cls(
            seqs=range(len(posts)),
            users=[post.user_id or None for post in posts],
            times=[post.posted_at for post in posts],
            days=[post.day for post in posts],
            datings=[post.dating for post in posts],
            texts=[post.text for post in posts],
            extras=[orjson.loads(post.extra) if post.extra else None for post in posts],
            is_pending=[True] * len(posts),
            topic_ids=[0] * len(posts),
        )

    @classmethod
    def join(cls, parts: Sequence[PostColumns]) -> PostColumns:
        return cls._make(list(chain(*columns)) for columns in zip(*parts, strict=True))

    def texts_with_quotes(self) -> list[str]:
        quotes = (extra.get("quoted") if extra else None for extra in self.extras)
        pairs = zip(self.texts, quotes, strict=True)
        return [f"{text} {quoted}" if quoted else text for text, quoted in pairs]

    def take(self, positions: Sequence[int]) -> PostColumns:
        return PostColumns._make([column[position] for position in positions] for column in self)


class UserDirectory(Protocol):
    def ids_by_name(self, names: Iterable[str]) -> Mapping[str, str]:
        """The ids of those of the names that are known."""

    def forgotten_until(self, names: Iterable[str]) -> Mapping[str, int]:
        """For a forgotten user's id or name, the last post that must make no edge to it."""

    def follows(
        self, users: Iterable[str], limit: int
    ) -> Mapping[str, Sequence[tuple[str, float]]]:
        """The strongest edges that the app has supplied for each user."""


class UsersOfPosts:
    """A directory that knows only the authors of some posts."""

    def __init__(self, posts: Sequence[Checked] = ()) -> None:
        named = (post for post in posts if post.user_name and post.user_id)
        self._ids = {post.user_name.lower(): post.user_id for post in named}

    def ids_by_name(self, names: Iterable[str]) -> Mapping[str, str]:
        return {name: self._ids[name.lower()] for name in names if name.lower() in self._ids}

    def forgotten_until(self, names: Iterable[str]) -> Mapping[str, int]:
        return {}

    def follows(
        self, users: Iterable[str], limit: int
    ) -> Mapping[str, Sequence[tuple[str, float]]]:
        return {}
