"""What a store's methods return."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

from .errors import MissingExtraError

OnProgress = Callable[[str, int, int | None], None]
"""Told the stage ("reading", "encoding" or "labelling"), the posts done, and any known total."""

_ROWS_SHOWN = 50


class Results[Row: Sequence[Any]](list[Row]):
    """A list of named rows that turns into a data frame and shows as a table in a notebook."""

    def __init__(self, columns: Sequence[str], rows: Iterable[Row] = ()) -> None:
        super().__init__(rows)
        self.columns = tuple(columns)

    def to_dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self]

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ImportError:
            raise MissingExtraError("to_pandas", "frames") from None
        return pandas.DataFrame(list(map(tuple, self)), columns=list(self.columns))

    def to_polars(self) -> Any:
        try:
            import polars
        except ImportError:
            raise MissingExtraError("to_polars", "frames") from None
        # Polars has no column type for a mapping, so one becomes a list of pairs.
        rows = [[_pairs(cell) if isinstance(cell, dict) else cell for cell in row] for row in self]
        return polars.DataFrame(rows, schema=self.columns, orient="row", infer_schema_length=None)

    def _repr_html_(self) -> str:
        def cells(tag: str, values: Iterable[Any]) -> str:
            return (
                "<tr>"
                + "".join(f"<{tag}>{escape(as_text(value))}</{tag}>" for value in values)
                + "</tr>"
            )

        body = "".join(cells("td", row) for row in self[:_ROWS_SHOWN])
        more = f"<p>{len(self) - _ROWS_SHOWN:,} more rows</p>" if len(self) > _ROWS_SHOWN else ""
        head = cells("th", self.columns)
        return f'<table class="tex2jax_ignore mathjax_ignore">{head}{body}</table>{more}'


def _pairs(mixture: dict[int, float]) -> list[dict[str, float]]:
    return [{"topic_id": topic, "probability": share} for topic, share in mixture.items()]


def as_text(value: Any) -> str:
    """A cell as people read it."""
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.2f}"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {as_text(part)}" for key, part in value.items())
    if isinstance(value, list | tuple):
        return " ".join(map(as_text, value))
    return "" if value is None else str(value)


class Topic(NamedTuple):
    id: int
    name: str
    words: list[str]
    size: int
    first_at: str | None
    last_at: str | None
    retired: bool


class Tag(NamedTuple):
    tag: str
    weight: float


class UserTopic(NamedTuple):
    topic_id: int
    name: str
    share: float


class Inference(NamedTuple):
    topic_id: int | None
    topics: dict[int, float]
    words: list[str]
    keywords: list[str]


class Suggestion(NamedTuple):
    hashtag: str
    score: float


class Neighbour(NamedTuple):
    user: str
    score: float


class Surge(NamedTuple):
    kind: str
    """"topic" or "word"."""
    name: str
    topic_id: int | None
    posts: int
    expected: float
    score: float
    authors: int


class Story(NamedTuple):
    """An event, as the view `events` has it."""

    event_id: int
    name: str
    words: list[str]
    topic_id: int | None
    started_at: str
    detected_at: str
    peak_day: str
    ended_at: str | None
    posts: int
    authors: int


class Alert(NamedTuple):
    alert_id: int
    kind: str
    """"event" or "watch"."""
    name: str
    event_id: int | None
    raised_at: str


class RelatedWord(NamedTuple):
    word: str
    score: float


class LabelledPost(NamedTuple):
    post_id: str
    user_id: str | None
    status: str
    topic_id: int | None
    probability: float | None
    keywords: list[str]


@dataclass(frozen=True)
class Status:
    posts: int
    pending: int
    labelled: int
    no_keywords: int
    failed: int
    topics: int
    retired_topics: int
    today: str | None
    """The stream's own date."""
    batches: int
    checkpointed_batches: int
    inbox_files: int
    sources: dict[str, dict[str, Any]]
    """For each followed source: its `error` if failing, `failures` in a row, `rejected` posts."""
    settings: dict[str, Any]
    rejected: int
    """The rows of the `rejections` view."""
    erasing: bool
    """Whether a `forget` has yet to clear the files."""
    no_topic: int
    """Those of the `labelled` posts in which the model found no subject."""


@dataclass
class CheckReport:
    problems: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems
