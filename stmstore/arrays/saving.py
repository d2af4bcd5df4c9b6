"""How a part that is made of parts gives its state to a checkpoint, and takes it back."""

from collections.abc import Mapping
from typing import Any, Protocol

from .bags import State


class Saved(Protocol):
    def state(self) -> Any:
        """A copy of all that later behaviour depends on: arrays, JSON values, and dicts of them."""

    def restore(self, state: Any) -> None:
        """Take that state back, into a new object."""


def state_of(parts: Mapping[str, Saved | None]) -> State:
    return {name: part.state() for name, part in parts.items() if part is not None}


def restore_parts(parts: Mapping[str, Saved | None], state: State) -> None:
    for name, part in parts.items():
        if part is not None:
            part.restore(state[name])
