"""Small facts about the store, kept as JSON under a key."""

from typing import Any

import orjson
from sqlalchemy import bindparam, delete, insert, select

from ..settings import Settings
from .database import Transaction, to_json
from .schema import BEYOND_THE_TABLE, fade, meta

# After this many, a tag's weight is under a trillionth.
_HALF_LIVES_LISTED = 40

_GET = select(meta.c.value).where(meta.c.key == bindparam("name"))
_PUT = insert(meta).prefix_with("OR REPLACE")


def get(tx: Transaction, key: str, default: Any = None) -> Any:
    stored = tx.value(_GET, name=key)
    return default if stored is None else orjson.loads(stored)


def put(tx: Transaction, key: str, value: Any) -> None:
    """None removes the key."""
    if value is None:
        tx.run(delete(meta).where(meta.c.key == key))
    else:
        tx.run(_PUT, key=key, value=to_json(value))


def settings(tx: Transaction) -> Settings:
    return Settings.create(get(tx, "settings"))


def save_settings(tx: Transaction, new: Settings) -> None:
    if get(tx, "settings", {}).get("half_life") != new.half_life:
        # A table, since not every SQLite has pow().
        factors = {
            age: 0.5 ** (age / new.half_life) for age in range(_HALF_LIVES_LISTED * new.half_life)
        }
        factors[BEYOND_THE_TABLE] = 0.5**_HALF_LIVES_LISTED
        tx.run(delete(fade))
        tx.run_for_each(
            insert(fade), [{"age": age, "factor": factor} for age, factor in factors.items()]
        )
    put(tx, "settings", new.as_dict())
