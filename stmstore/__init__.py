"""Track topics and interests in a stream of short posts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    BacklogFullError,
    InputError,
    MissingExtraError,
    QueryError,
    SettingsError,
    StorageError,
    StoreError,
    StoreLockedError,
)
from .inputs.posts import IngestReport, Post, Rejection

if TYPE_CHECKING:
    from .estimators import JointTopicModel, KeywordExtractor, UserGraphTopicModel
    from .inbox import Inbox
    from .inputs.readers import read_posts
    from .sources.files import JsonLinesSource
    from .sources.tables import SqlSource
    from .store import Store

__version__ = "0.2.0.dev0"

# Imported on first use, so that a program pays only for the parts that it calls.
_HOMES = {
    "Store": "store",
    "Inbox": "inbox",
    "read_posts": "inputs.readers",
    "JsonLinesSource": "sources.files",
    "SqlSource": "sources.tables",
    "JointTopicModel": "estimators",
    "UserGraphTopicModel": "estimators",
    "KeywordExtractor": "estimators",
}

__all__ = [
    "BacklogFullError",
    "Inbox",
    "IngestReport",
    "InputError",
    "JointTopicModel",
    "JsonLinesSource",
    "KeywordExtractor",
    "MissingExtraError",
    "Post",
    "QueryError",
    "Rejection",
    "SettingsError",
    "SqlSource",
    "StorageError",
    "Store",
    "StoreError",
    "StoreLockedError",
    "UserGraphTopicModel",
    "read_posts",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stmstore' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
