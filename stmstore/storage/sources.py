"""Each followed source's cursor and health, and what it gave that could not be stored."""

from collections.abc import Iterable
from typing import Any

import orjson

from ..identity import short_hash
from ..posts import IngestReport, RejectedRecord, Rejection
from ..values import storable
from .database import Session

INBOX = "inbox"
"""The name that the inbox has among the sources."""

_PREFIX = "source:"
# These quote posts, and `forget` cannot tell whose.
_QUOTING = ("last_rejection", "callback_error", "error")


def saved(session: Session, name: str) -> dict[str, Any]:
    found: dict[str, Any] = session.get(_PREFIX + name, {})
    return found


def update(session: Session, name: str, **changes: Any) -> None:
    session.put(_PREFIX + name, {**saved(session, name), **changes})


def health(session: Session) -> dict[str, dict[str, Any]]:
    sql = "SELECT key, json_remove(value, '$.cursor', '$.cursors') FROM meta WHERE key GLOB ?"
    rows = session.rows(sql, _PREFIX + "*")
    return {key.removeprefix(_PREFIX): orjson.loads(facts) for key, facts in rows}


def keep_rejections(session: Session, name: str, report: IngestReport) -> None:
    """Edits are kept too, since their text is not stored. A row that is read again counts once."""
    rejections = [*report.rejections, *report.conflicts]
    added = session.run_on(
        "INSERT OR IGNORE INTO rejection (digest, source, place, reason, record, post_id, user_id) {rows}",
        [_as_row(name, rejection) for rejection in rejections],
    )
    changes = {"rejected": saved(session, name).get("rejected", 0) + added}
    if added:
        changes["last_rejection"] = _printable(str(rejections[-1]))
    update(session, name, **changes)


def _printable(text: str) -> str:
    return storable(text.encode(errors="backslashreplace").decode())


def _as_row(source: str, rejection: Rejection) -> tuple[Any, ...]:
    record = post_id = user_id = None
    if isinstance(rejection, RejectedRecord):
        record, post_id, user_id = rejection.record or None, rejection.post_id, rejection.user_id
    digest = short_hash(f"{source}\0{rejection}\0{record}")
    return digest, source, _printable(rejection.place), _printable(rejection.reason), record, post_id, user_id


def rejection_owners(session: Session) -> Iterable[tuple[int, str | None, str | None, str]]:
    """(id, post id, user id, all that it says) for each rejection."""
    return session.rows(
        "SELECT id, post_id, user_id, reason || ' ' || coalesce(record, '') FROM rejection WHERE reason IS NOT NULL"
    )


def erase_rejections(session: Session, ids: Iterable[int]) -> None:
    session.run_on(
        "UPDATE rejection SET (source, place, reason, record, post_id, user_id) = "
        "(NULL, NULL, NULL, NULL, NULL, NULL) FROM ({rows}) WHERE id = column1",
        [(rejection,) for rejection in ids],
    )
    for name, facts in health(session).items():
        update(session, name, **{key: None for key in _QUOTING if facts.get(key)})
