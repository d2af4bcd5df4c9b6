"""Create the schema, or bring an older store's up to date."""

import threading
from pathlib import Path

from sqlalchemy import Integer, column, func, inspect, select, table, update

from ..days import real_day
from ..errors import StoreError
from ..inputs import identity
from ..inputs.posts import Dating
from ..limits import LATE_DAYS
from . import clock
from .database import Transaction
from .folder import APPLICATION_ID
from .schema import POST_AUTHOR, interest, post
from .staging import add_content_keys

_DERIVED_ID_LENGTH = 24

_version = table("alembic_version", column("version_num"))
# Alembic keeps its context in module globals.
_alembic_lock = threading.Lock()


def migrations_folder() -> Path:
    """Inside the package in a wheel; beside it in a checkout."""
    package = Path(__file__).parent.parent
    for path in (package / "migrations", package.parent / "migrations"):
        # In a frozen app, the folder beside the package may hold the host's own migrations.
        if (path / "versions" / "0001_first_schema.py").is_file():
            return path
    raise StoreError(
        f"stmstore's migrations are missing from {package}; bundle its data files with the app"
    )


def upgrade(tx: Transaction) -> None:
    from alembic import command
    from alembic.config import Config

    before = tx.value(select(_version)) if inspect(tx.connection).has_table(_version.name) else None
    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    with _alembic_lock:
        command.upgrade(config, "head")
    if before == "0001":
        _note_content_keys(tx)
        _correct_the_clock(tx)
    tx.connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")


def _note_content_keys(tx: Transaction) -> None:
    """Format 0001 kept none. Its derived ids are hex digits, and perhaps a dash and a number."""
    digits = func.substr(post.c.post_id, 1, _DERIVED_ID_LENGTH)
    dash = func.substr(post.c.post_id, _DERIVED_ID_LENGTH + 1, 1)
    repeat = func.max(func.substr(post.c.post_id, _DERIVED_ID_LENGTH + 2).cast(Integer), 1)
    answered = func.json_extract(post.c.extra, "$.reply_to_user")
    query = select(post.c.text, POST_AUTHOR, post.c.posted_at, answered, repeat)
    is_derived = (digits.op("GLOB")("[0-9a-f]" * _DERIVED_ID_LENGTH), dash.in_(["", "-"]))
    with tx.stream(query.where(*is_derived)) as rows:
        keys = [identity.content_key(*row) for row in rows]
    add_content_keys(tx, keys)


def _correct_the_clock(tx: Transaction) -> None:
    """Version 0.1.0 let posts with no time move the clock. The migration marked those it could."""
    today = clock.set_clock(tx)
    untimed = select(post.c.seq).where(post.c.dating == Dating.MISSING)
    tx.run(
        update(interest)
        .where(interest.c.post.in_(untimed), interest.c.day > today)
        .values(day=today)
    )
    if today >= real_day() - LATE_DAYS:
        # This may be an app that gives no times, whose posts came one at a time.
        clock.assume_untimed_days(tx)
