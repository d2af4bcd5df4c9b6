"""The errors that stmstore raises. Each message is one line that a person can act on."""


class StoreError(Exception):
    """The base of all of them."""


class SettingsError(StoreError, ValueError):
    """A setting or argument is unknown, out of range, or fixed at another value."""


class InputError(StoreError, ValueError):
    """A file or a post cannot be read."""


class QueryError(StoreError):
    """SQLite refused a statement given to `Store.sql`."""


class StoreLockedError(StoreError):
    """Another writer has the store open."""


class BacklogFullError(StoreError):
    """More posts await labels than the `max_backlog` setting allows."""


class StorageError(StoreError, OSError):
    """The disk is full or failing, or the database is damaged. Nothing committed is lost."""


class MissingExtraError(StoreError, ImportError):
    def __init__(self, feature: str, extra: str, then: str = "") -> None:
        super().__init__(
            f"{feature} needs the {extra} extra: "
            f'run pip install ".[{extra}]" in the stmstore checkout{then}'
        )


NOT_THE_POSTS_FAULT = (StoreError, OSError, MemoryError, ImportError)
"""Errors that say nothing of the posts in hand, and reach the caller as they are."""
