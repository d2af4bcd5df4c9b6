"""Work out which of a record's names hold a post's fields."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

from ...errors import InputError
from .formats import (
    DATE_NAMES,
    FIELDS,
    FORMATS,
    LAST_RESORT_TEXT_NAMES,
    LESSER_TEXT_NAMES,
    ORDINARY,
    Format,
)

Route = tuple[Any, ...]
"""A key of the record, then the keys inside it."""

_IGNORED = re.compile(r"[\s_\-\ufeff\"']")
_OPTION_NAMES = {"reply_to_user": "reply-to", "user_name": "user-name"}


class Layout(NamedTuple):
    format: Format
    routes: dict[str, list[Route]]
    """For each of `FIELDS`, and for "date" and "reposted_id", where to look in turn."""

    def describe(self) -> str:
        used = [
            f"{field}={'.'.join(map(str, self.routes[field][0]))}"
            for field in FIELDS
            if self.routes[field]
        ]
        if self.format.user_is_file_name and not self.routes["user"]:
            used.append("user=the file's name")
        return f"{self.format.name}: {', '.join(used)}"


def option_for(field: str) -> str:
    return f"--{_OPTION_NAMES.get(field, field)}-column"


def plain_name(name: Any) -> str:
    return _IGNORED.sub("", normalize("NFKC", str(name))).lower()


def ordinary_names(field: str) -> list[str]:
    """What a column that holds `field` may be called, as `plain_name` spells it."""
    names: list[str] = getattr(ORDINARY, field).split()
    return [*names, *LESSER_TEXT_NAMES, *LAST_RESORT_TEXT_NAMES] if field == "text" else names


class _Names:
    def __init__(self, record: Mapping[Any, Any]) -> None:
        self._record = record
        self.keys: dict[str, list[Any]] = {}
        for key in record:
            self.keys.setdefault(plain_name(key), []).append(key)

    def routes(self, names: Iterable[str]) -> list[Route]:
        found: list[Route] = []
        for name in names:
            head, *rest = name.split(".")
            if plain_name(name) in self.keys:
                exact = name in self._record
                found.append((name if exact else self.keys[plain_name(name)][0],))
            elif rest and plain_name(head) in self.keys:
                key = self.keys[plain_name(head)][0]
                inner = self._record[key]
                if isinstance(inner, Mapping):
                    rest[0] = _Names(inner).keys.get(plain_name(rest[0]), rest)[0]
                if not isinstance(inner, str | int):
                    found.append((key, *rest))
        return found


def find_layout(record: Mapping[Any, Any], chosen: Mapping[str, str]) -> Layout | None:
    """None if nothing looks like a post's text. `chosen` maps fields to the caller's columns."""
    names = _Names(record)
    exact = {str(key).strip().lower() for key in record}
    known = next(
        (known for known in FORMATS if exact.issuperset(known.marks.lower().split())), ORDINARY
    )
    routes = {
        field: names.routes(getattr(known, field).split()) for field in (*FIELDS, "reposted_id")
    }
    routes["date"] = []
    if known is ORDINARY:
        _settle_ordinary(record, names, routes, chosen)
    for field, column in chosen.items():
        routes[field] = names.routes([column])
    return Layout(known, routes) if routes["text"] or routes["tokens"] else None


def _settle_ordinary(
    record: Mapping[Any, Any],
    names: _Names,
    routes: dict[str, list[Route]],
    chosen: Mapping[str, str],
) -> None:
    routes["text"] = (
        routes["text"] or names.routes(LESSER_TEXT_NAMES) or names.routes(LAST_RESORT_TEXT_NAMES)
    )
    rivals = [key for route in routes["text"] for key in names.keys[plain_name(route[0])]]
    if len(rivals) > 1 and "text" not in chosen:
        if {plain_name(key) for key in rivals} != {"text", "fulltext"}:
            listed = " and ".join(repr(str(key).strip()) for key in rivals)
            raise InputError(f"the text could be in {listed}; name one with --text-column")
        routes["text"].reverse()
    routes["date"] = names.routes(DATE_NAMES)
    routes["user"] = routes["user"] or routes["user_name"]
    # Another column is no stand-in for an empty cell: its ids would mean something else.
    for field in ("id", "user", "time"):
        flat = [
            route
            for route in routes[field]
            if not isinstance(record[route[0]], Mapping) or len(route) > 1
        ]
        routes[field] = flat if flat and len(flat[0]) > 1 else flat[:1]
    if routes["user"] and len(routes["user"][0]) > 1:
        routes["user"] += [route for route in routes["user_name"] if len(route) > 1]


def no_text_error(name: str, columns: Iterable[Any], chosen: Mapping[str, str]) -> InputError:
    listed = ", ".join(str(column).strip()[:30] for column in list(columns)[:20])
    if "text" in chosen:
        return InputError(f"{name} has no column {chosen['text']!r}; it has {listed}")
    return InputError(
        f"{name}: no column looks like a post's text among {listed}; name it with --text-column"
    )
