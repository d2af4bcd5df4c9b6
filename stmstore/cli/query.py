"""Verbs that ask a store questions. They run beside its writer."""

import re
import sys
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from ..results import Results
from ..storage.folder import insist_outside_stores
from ..store import Store
from . import export, output
from .options import json_option, limit_option, store_argument

_FILE = click.Path(dir_okay=False, path_type=Path)
_EXPORTS = ("csv", "jsonl", "parquet")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_DECIMAL = re.compile(
    r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9][eE][+-]?[0-9]{1,2})"
)


@click.command()
@store_argument
@click.option("--retired", "--all", is_flag=True, help="Include the topics that are over.")
@json_option
def topics(store: Path, retired: bool, as_json: bool) -> None:
    """List the topics, largest first."""
    with Store.open(store, readonly=True) as opened:
        found = opened.topics(retired=retired)
        hidden = opened.status().retired_topics
    if as_json or not found:
        output.show(found, as_json, "no live topics")
    else:
        rows = []
        for topic in found:
            name = f"{topic.name} (retired)" if topic.retired else topic.name
            rows.append((topic.id, topic.size, name, topic.words[:10]))
        output.table(("id", "posts", "name", "words"), rows)
    if hidden and not retired and not as_json:
        output.note(f"{hidden:,} more are retired; --retired lists them")


@click.command()
@store_argument
@click.argument("user")
@click.option("--at", metavar="DAY", help="The tags as they stood on this day.")
@click.option("--history", is_flag=True, help="What each day's posts showed.")
@limit_option(10)
@json_option
def tags(store: Path, user: str, at: str | None, history: bool, limit: int, as_json: bool) -> None:
    """Show a user's interests, by id or by name."""
    with Store.open(store, readonly=True) as opened:
        found: Results[Any]
        if history:
            found = opened.user_tag_history(user)
        else:
            found = opened.user_tags(user, at=at, limit=limit)
        hint = "" if found or as_json else _hint(opened, user)
        its_topics = None if at or history or as_json else opened.user_topics(user, limit=5)
    when = f" by {at}" if at else ""
    output.show(found, as_json, f"the store has no tags for {user}{when}{hint}")
    if its_topics:
        click.echo()
        output.table(("topic", "name", "share"), its_topics)


def _hint(store: Store, user: str) -> str:
    found = store.sql("SELECT DISTINCT user_id FROM posts WHERE user_id > '' LIMIT 5000")
    users = [name for (name,) in found]
    if user in users:
        return ""
    by_lower = {name.lower(): name for name in users}
    if close := get_close_matches(user.lower(), by_lower, n=1, cutoff=0.8):
        return f"; did you mean {by_lower[close[0]]}?"
    return f"; its users include {', '.join(users[:3])}" if users else "; its posts have no authors"


@click.command()
@store_argument
@click.argument("texts", nargs=-1)
@click.option("--user", help="The author, which matters to the user graph model.")
@click.option("--encoding", help="Standard input's encoding, if it is not recognised.")
@json_option
def infer(
    store: Path, texts: tuple[str, ...], user: str | None, encoding: str | None, as_json: bool
) -> None:
    """Show the topics of texts, or of the lines of standard input. Nothing is stored."""
    from ..inputs.readers import standard_input_lines

    output.warn_of_compiling()
    with Store.open(store, readonly=True) as opened:
        if texts in ((), ("-",)):
            texts = tuple(standard_input_lines(encoding))
        found = opened.infer(texts, users=user)
    if as_json:
        output.show(found, as_json)
    else:
        rows = [
            (r.topic_id or "none", r.topics.get(r.topic_id or 0), r.words[:5], r.keywords)
            for r in found
        ]
        output.table(("topic", "probability", "topic words", "keywords"), rows)


@click.command()
@store_argument
@click.option(
    "--days",
    default=1,
    type=click.IntRange(min=1),
    show_default=True,
    help="What counts as recent.",
)
@click.option("--at", metavar="DAY", help="Ask as of this day, and not of the stream's last.")
@limit_option(10)
@json_option
def rising(store: Path, at: str | None, days: int, limit: int, as_json: bool) -> None:
    """Show the topics and words that are surging."""
    with Store.open(store, readonly=True) as opened:
        output.show(opened.rising(at=at, days=days, limit=limit), as_json, "nothing is surging")


def _as_parameter(text: str) -> str | float:
    """Numbers are bound as numbers, as a computed column never equals text. 007 is text."""
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text) if abs(int(text)) < 2**63 else text
    return float(text) if _DECIMAL.fullmatch(text) else text


# A negative parameter looks like an option.
@click.command(context_settings={"ignore_unknown_options": True})
@store_argument
@click.argument("statement")
@click.argument("parameters", nargs=-1)
@click.option("--output", "-o", "path", type=_FILE, help="Write a .csv, .jsonl or .parquet file.")
@click.option(
    "--format", "kind", type=click.Choice(_EXPORTS), help="The format, if no file name shows it."
)
@json_option
def sql(
    store: Path,
    statement: str,
    parameters: tuple[str, ...],
    path: Path | None,
    kind: str | None,
    as_json: bool,
) -> None:
    """Run a read-only SQL statement. PARAMETERS fill its question marks."""
    kind = kind or (path.suffix.lower().lstrip(".").replace("ndjson", "jsonl") if path else None)
    if (path and kind not in _EXPORTS) or (kind == "parquet" and not path):
        raise click.UsageError("give --output a name that ends in .csv, .jsonl or .parquet")
    if unknown := [text for text in parameters if text.startswith("--")]:
        raise click.UsageError(f"there is no option {unknown[0]}")
    if path:
        insist_outside_stores(path)
    bound = [_as_parameter(text) for text in parameters]
    with Store.open(store, readonly=True) as opened:
        if not kind:
            output.show(opened.sql(statement, bound), as_json)
            return

        def read() -> Iterator[Any]:
            with opened.stream_sql(statement, bound) as (_, again):
                yield from again

        with opened.stream_sql(statement, bound) as (columns, rows):
            if path and kind == "parquet":
                export.write_parquet(path, columns, read)
                return
            write = export.write_csv if kind == "csv" else export.write_json_lines
            if path:
                with path.open("w", encoding="utf-8", newline="") as file:
                    write(file, columns, rows)
            elif sys.stdout.isatty():
                write(sys.stdout, columns, map(_printable_row, rows))
            else:
                write(sys.stdout, columns, rows)


def _printable_row(row: Iterable[Any]) -> list[Any]:
    return [output.printable(cell) if isinstance(cell, str) else cell for cell in row]


@click.command()
@store_argument
@click.option(
    "--output",
    "-o",
    "path",
    type=_FILE,
    default="report.html",
    show_default=True,
    help="The page to write.",
)
@click.option("--user", "users", multiple=True, help="Show this user too. May be repeated.")
def report(store: Path, path: Path, users: tuple[str, ...]) -> None:
    """Write one HTML page on the store's topics and users, which works offline."""
    with Store.open(store, readonly=True) as opened:
        opened.report(path, users=users)
    click.echo(f"wrote {output.printable(str(path))}")


@click.command()
@store_argument
@click.option(
    "--labels",
    type=click.Path(exists=True),
    help="The ingested file, if it has a column of classes.",
)
@click.option("--label-column", default="label", show_default=True, help="That column.")
@click.option("--reference", type=click.Path(exists=True), help="Measure coherence on this corpus.")
@click.option(
    "--last",
    type=click.IntRange(min=1),
    default=100_000,
    show_default=True,
    help="Score this many of the latest posts.",
)
@click.option("--sweep", metavar="K,K,...", help="Instead, compare these numbers of topics.")
@json_option
def evaluate(
    store: Path,
    labels: str | None,
    label_column: str,
    reference: str | None,
    last: int,
    sweep: str | None,
    as_json: bool,
) -> None:
    """Score the topics: coherence, diversity and, given classes, purity, NMI and accuracy."""
    from .. import evaluation
    from ..inputs.readers import read_posts

    if sweep and not all(part.strip().isdecimal() for part in sweep.split(",")):
        raise click.UsageError("--sweep takes numbers of topics, such as 20,50,100")
    output.warn_of_compiling()
    classes = evaluation.read_labels(labels, label_column) if labels else None
    with Store.open(store, readonly=True) as opened:
        if sweep:
            output.show(
                evaluation.sweep(opened, map(int, sweep.split(",")), labels=classes, last=last),
                as_json,
            )
            return
        corpus = read_posts(reference) if reference else None
        scores = evaluation.evaluate(opened, labels=classes, reference=corpus, last=last)
    if as_json:
        click.echo(output.as_json(scores, indent=True))
    else:
        output.show(Results(("measure", "score"), scores.items()), json=False)
