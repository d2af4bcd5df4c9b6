"""A source's cursor as the store keeps it: JSON, with dates and times marked as such."""

import json
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from ..errors import InputError

_KINDS = {"$datetime": datetime, "$date": date}
# A function whose captured token changes at each start would otherwise leave cursors without end.
_VARIANTS_KEPT = 1000


def pack(cursor: Any) -> str:
    try:
        return json.dumps(cursor, default=_marked)
    except (TypeError, ValueError) as error:
        raise InputError(f"a source's cursor must fit in JSON: {error}") from None


def _marked(value: Any) -> Any:
    for mark, kind in _KINDS.items():
        if isinstance(value, kind):
            return {mark: value.isoformat()}
    if type(value).__module__ == "numpy":
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def unpack(packed: str) -> Any:
    return json.loads(packed, object_hook=_unmarked)


def _unmarked(mapping: dict[str, Any]) -> Any:
    for mark, kind in _KINDS.items():
        if mapping.keys() == {mark}:
            return kind.fromisoformat(mapping[mark])
    return mapping


def packed_cursor(saved: Mapping[str, Any], variant: str) -> str:
    """Version 0.1.0 kept one cursor for each name. The first source to ask takes it over."""
    packed: str = saved.get("cursors", {}).get(variant) or pack(saved.get("cursor"))
    return packed


def with_cursor(saved: Mapping[str, Any], variant: str, packed: str) -> dict[str, Any]:
    """The changes to a source's saved state that keep a new cursor."""
    others = [pair for pair in saved.get("cursors", {}).items() if pair[0] != variant]
    return {"cursor": None, "cursors": dict([*others[-_VARIANTS_KEPT:], (variant, packed)])}
