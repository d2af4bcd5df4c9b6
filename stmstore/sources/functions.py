"""Work out what a source is called, and tell apart functions that share a name."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..errors import InputError, SettingsError
from ..inputs.identity import short_hash
from ..inputs.posts import Post

Source = Callable[[Any], tuple[Iterable[Any], Any]]
"""From the last cursor (None at first) to new posts and the next cursor, which JSON must hold."""

_PLAIN = (str, bytes, int, float, date, os.PathLike)
_ITEMS_DESCRIBED = 50

# A source that counts its calls must stay the same source when it is followed again.
_first_seen: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class Resolved(NamedTuple):
    poll: Source | None
    name: str
    variant: str = ""
    """Keeps apart the cursors of `partial(fetch, "a")` and `partial(fetch, "b")`."""

    def poll_checked(self, cursor: Any) -> tuple[Any, Any]:
        assert self.poll is not None
        answer: Any = self.poll(cursor)
        if inspect.iscoroutine(answer):
            answer.close()
        is_pair = isinstance(answer, tuple | list) and len(answer) == 2
        if not is_pair or (
            isinstance(answer, list) and isinstance(answer[0], Mapping | Post | str)
        ):
            raise InputError(
                f"a source must return (posts, next cursor), not this {type(answer).__name__}"
            )
        posts, cursor = answer
        return [] if posts is None else posts, cursor


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


def resolve_source(source: Any, name: str | None) -> Resolved:
    if isinstance(source, str | os.PathLike):
        from .files import JsonLinesSource

        source = JsonLinesSource(source)
    if source is None:
        return Resolved(None, name or "submitted posts")
    if not callable(source) or _is_async(source):
        raise SettingsError(
            "a source is a path, or a plain function (not async) from a cursor to (posts, "
            "next cursor)"
        )
    if given := name or getattr(source, "name", None):
        return Resolved(source, str(given))
    function = getattr(source, "func", source)
    return Resolved(
        source, getattr(function, "__name__", type(function).__name__), _variant(source)
    )


def _variant(source: Any) -> str:
    """A hash of where the function is defined, and of the values that it is bound to."""
    owner = getattr(source, "__self__", source)
    bound = str(list(_bindings(source)))
    with suppress(TypeError):  # Not every object can be weakly referred to.
        bound = _first_seen.setdefault(owner, bound)
    function = getattr(source, "func", source)
    qualified = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{short_hash(f'{function.__module__}.{qualified}{bound}'):x}"


def _bindings(source: Any) -> Iterator[Any]:
    if isinstance(source, partial):
        yield _describe([source.args, source.keywords], depth=4)
        yield from _bindings(source.func)
    elif inspect.isfunction(source):
        captured = [*_closure_values(source), *(source.__defaults__ or ())]
        if source.__name__ == "<lambda>":
            code = source.__code__
            named = [source.__globals__.get(name) for name in code.co_names]
            yield _describe([captured, named, code.co_names, code.co_consts], depth=4)
        else:
            yield list(map(_describe_kept, captured))
    else:
        owner = getattr(source, "__self__", source)
        yield _describe(owner, depth=0)
        yield list(map(_describe_kept, getattr(owner, "__dict__", {}).values()))


def _describe_kept(value: Any) -> Any:
    """What a function or object keeps in lists is mostly its state. Text in a dict is its query."""
    if isinstance(value, dict):
        texts = (part for part in value.values() if isinstance(part, str))
        return list(islice(texts, _ITEMS_DESCRIBED))
    return _describe(value, depth=0)


def _closure_values(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is not assigned yet.
            yield cell.cell_contents


def _describe(value: Any, depth: int) -> Any:
    """The parts of a value that are the same in every process."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value):
        return getattr(value, "__name__", None)
    if depth == 0:
        return None
    if isinstance(value, set | frozenset):
        parts: Iterable[Any] = sorted(value, key=str)
    elif isinstance(value, list | tuple):
        parts = value
    else:
        parts = (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
    return [_describe(part, depth - 1) for part in islice(parts, _ITEMS_DESCRIBED)]
