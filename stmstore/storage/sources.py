"""Each followed source's cursor and health, and what it gave that could not be stored."""

from typing import Any

import orjson
from sqlalchemy import func, insert, select

from ..inputs.identity import short_hash
from ..inputs.posts import IngestReport, RejectedRecord, Rejection
from ..inputs.values import storable
from . import meta, schema
from .database import Transaction

INBOX = "inbox"
"""The name that the inbox has among the sources."""

_PREFIX = "source:"
# These may quote posts, and `forget` cannot tell whose.
_MESSAGES = ("last_rejection", "callback_error", "error")


def saved(tx: Transaction, name: str) -> dict[str, Any]:
    found: dict[str, Any] = meta.get(tx, _PREFIX + name, {})
    return found


def update(tx: Transaction, name: str, **changes: Any) -> None:
    meta.put(tx, _PREFIX + name, {"rejected": 0, **saved(tx, name), **changes})


def health(tx: Transaction) -> dict[str, dict[str, Any]]:
    table = schema.meta.c
    without_cursors = func.json_remove(table.value, "$.cursor", "$.cursors")
    rows = tx.rows(select(table.key, without_cursors).where(table.key.startswith(_PREFIX)))
    return {key.removeprefix(_PREFIX): orjson.loads(facts) for key, facts in rows}


def clear_messages(tx: Transaction) -> None:
    for name, facts in health(tx).items():
        update(tx, name, **{key: None for key in _MESSAGES if facts.get(key)})


def keep_rejections(tx: Transaction, name: str, report: IngestReport) -> None:
    """Edits are kept too, since their text is not stored. A row that is read again counts once."""
    rejections = [*report.rejections, *report.conflicts]
    rows = [_as_row(name, rejection) for rejection in rejections]
    if added := tx.run_for_each(insert(schema.rejection).prefix_with("OR IGNORE"), rows):
        total = saved(tx, name).get("rejected", 0) + added
        update(tx, name, rejected=total, last_rejection=_printable(str(rejections[-1])))


def _printable(text: str) -> str:
    return storable(text.encode(errors="backslashreplace").decode())


def _as_row(source: str, rejection: Rejection) -> dict[str, Any]:
    record = (
        RejectedRecord.of(*rejection, "")
        if not isinstance(rejection, RejectedRecord)
        else rejection
    )
    return {
        "digest": short_hash(f"{source}\0{rejection}\0{record.record}"),
        "source": source,
        "place": _printable(rejection.place),
        "reason": _printable(rejection.reason),
        "record": record.record or None,
        "post_id": record.post_id,
        "user_id": record.user_id,
    }
