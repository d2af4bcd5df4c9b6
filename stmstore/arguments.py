"""Check the arguments of a store's methods."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from .days import place_in_time
from .errors import InputError, SettingsError
from .inputs.checking import checked_for_inference
from .inputs.posts import Checked, Post
from .inputs.times import read_time
from .inputs.values import read_id, read_text
from .settings import check_argument, number, whole

_LONGEST_NAME = 200
# Every post is searched for each of them.
_MOST_PHRASES = 1000


class Moment(NamedTuple):
    instant: str
    day: str
    whole_day: bool


def count(what: str, value: Any, most: int = 10**9) -> int:
    checked: int = check_argument(what, value, whole(1, most))
    return checked


def seconds(what: str, value: Any) -> float:
    checked: float = check_argument(what, value, number(0.001, 10**7))
    return checked


def name(value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and len(value) <= _LONGEST_NAME):
        raise SettingsError(f"a name must be text of up to {_LONGEST_NAME} characters")
    return read_text(value or "").strip() or None


def required_name(value: Any) -> str:
    if checked := name(value):
        return checked
    raise SettingsError("the name must not be empty")


def phrases(what: str, value: Any, least: int = 0) -> list[str]:
    """One word or phrase, or several."""
    given = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not least <= len(given) <= _MOST_PHRASES:
        raise SettingsError(f"{what} must have {least} to {_MOST_PHRASES:,} words or phrases")
    for phrase in given:
        if not (isinstance(phrase, str) and 0 < len(read_text(phrase).strip()) <= _LONGEST_NAME):
            raise SettingsError(
                f"each of {what} must be text of 1 to {_LONGEST_NAME} characters: {phrase!r:.40}"
            )
    return list(dict.fromkeys(read_text(phrase).strip() for phrase in given))


def user(value: Any, what: str = "user") -> str:
    try:
        return read_id(value, what)
    except ValueError as error:
        raise InputError(str(error)) from None


def moment(what: str, value: Any, zone: tzinfo | None) -> Moment:
    try:
        read = read_time(value, home=zone)
    except ValueError as error:
        raise SettingsError(f"{what}: {error}") from None
    whole_day = (
        not isinstance(value, datetime)
        and read.tzinfo is None
        and read.time() == datetime.min.time()
    )
    return Moment(*place_in_time(read, zone), whole_day)


def posts_to_infer(texts: Any, users: Any) -> list[Checked]:
    """Texts, token lists, posts or mappings, read as `ingest` reads them."""
    if hasattr(texts, "columns") or not isinstance(texts, Iterable | Post):
        raise InputError(f"expected a list or a column of texts, and got a {type(texts).__name__}")
    items = [texts] if isinstance(texts, str | Post | Mapping) else texts
    return with_authors(checked_for_inference(items), users)


def with_authors(posts: list[Checked], users: Any) -> list[Checked]:
    """`users` is one author for all the posts, or one for each."""
    if users is None:
        return posts
    authors = (
        list(users)
        if isinstance(users, Iterable) and not isinstance(users, str)
        else [users] * len(posts)
    )
    if len(authors) != len(posts):
        raise InputError(
            f"there are {len(posts)} texts and {len(authors)} users; give one user for each text"
        )
    return [
        post._replace(user_id=user(author) or post.user_id)
        for post, author in zip(posts, authors, strict=True)
    ]


def links(edges: Iterable[Sequence[Any]]) -> list[tuple[str, str, float]]:
    if not isinstance(edges, Iterable):
        raise InputError(f"expected a list of links, and got a {type(edges).__name__}")
    checked = []
    for position, edge in enumerate(edges, 1):
        parts = () if isinstance(edge, str) or not isinstance(edge, Iterable) else tuple(edge)
        if len(parts) not in (2, 3) or not (user(parts[0]) and user(parts[1])):
            raise InputError(
                f"link {position} must be (user, other) or (user, other, weight), not {edge!r:.80}"
            )
        weight = check_argument(
            f"the weight of link {position}", (*parts, 1.0)[2], number(1e-6, 1e6)
        )
        checked.append((user(parts[0]), user(parts[1]), weight))
    return checked


def whom_to_forget(author: Any, post_ids: Iterable[Any] | str | int | None) -> dict[str, Any]:
    if post_ids is None and not user(author):
        raise SettingsError("say whom or what to forget: a user, or post ids")
    ids = (
        post_ids if isinstance(post_ids, Iterable) and not isinstance(post_ids, str) else [post_ids]
    )
    ids = [post_id for post_id in ids if post_id is not None]
    return {
        "user": user(author) or None,
        "post_ids": [user(post_id, "a post id") for post_id in ids],
    }
