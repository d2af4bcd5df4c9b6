"""Erase the rejected rows of forgotten users and posts."""

import json
import re
from collections.abc import Collection

from sqlalchemy import select, update

from .. import sources
from ..database import Transaction, listed
from ..schema import rejection

_SEPARATORS = re.compile(r"""["',;|:{}\[\]\t\n]""")
# A shorter id may be any cell by chance, such as a count of likes.
_TELLING_LENGTH = 5


def erase_rejections(
    tx: Transaction, names: set[str], named_ids: set[str], erased_ids: set[str]
) -> None:
    """`names` and `named_ids` come from the request. `erased_ids` are of the posts that went."""
    telling_names = {name for name in names if len(name) >= _TELLING_LENGTH}
    marks = _spellings(
        {*names, *(post_id for post_id in named_ids if len(post_id) >= _TELLING_LENGTH)}
    )
    erased = []
    for row in tx.rows(select(rejection).where(rejection.c.reason.is_not(None))):
        if row.user_id is not None:
            is_theirs = row.user_id in names or row.post_id in named_ids
        elif row.post_id is not None:
            is_theirs = row.post_id in named_ids or row.post_id in erased_ids
        else:
            # The row could not be read, so only its characters can show whose it is.
            is_theirs = _has_cell(f"{row.reason}\n{row.record}", marks)
        if is_theirs:
            erased.append(row.id)
        elif row.record and _has_cell(row.record, _spellings(telling_names)):
            record = re.sub("|".join(map(re.escape, _spellings(telling_names))), "", row.record)
            tx.run(update(rejection).where(rejection.c.id == row.id).values(record=record))
    # The digest stays, so that reading the row again does not bring it back.
    blank = {column: None for column in rejection.c if column.name not in ("id", "digest")}
    tx.run(update(rejection).where(rejection.c.id.in_(listed(erased))).values(blank))
    sources.clear_messages(tx)


def _spellings(values: set[str]) -> set[str]:
    """As they stand, and as JSON escapes them."""
    return {*values, *(json.dumps(value)[1:-1] for value in values)}


def _has_cell(raw: str, values: Collection[str]) -> bool:
    """Whether raw JSON or CSV has one of the values as a whole cell."""
    cells = {cell.strip() for cell in _SEPARATORS.split(raw)}
    return any(value in cells or (_SEPARATORS.search(value) and value in raw) for value in values)
