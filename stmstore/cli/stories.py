"""Verbs for events, watches and alerts."""

from pathlib import Path

import click

from ..store import Store
from . import output
from .options import json_option, limit_option, store_argument
from .upkeep import done, open_to_change


@click.command()
@store_argument
@click.option("--since", metavar="DAY", help="Only those with a post on this day or later.")
@click.option("--until", metavar="DAY", help="Only those that had started by this day.")
@json_option
def events(store: Path, since: str | None, until: str | None, as_json: bool) -> None:
    """List the stories that broke out, in order of their start."""
    with Store.open(store, readonly=True) as opened:
        found = opened.events(since, until)
    if as_json or not found:
        output.show(found, as_json, "no events")
        return
    rows = [
        (each.event_id, each.peak_day, each.posts, each.authors, each.name, each.words)
        for each in found
    ]
    output.table(("id", "peak", "posts", "authors", "name", "words"), rows)


@click.command()
@store_argument
@click.argument("name", required=False)
@click.argument("words", nargs=-1)
@click.option("--exclude", multiple=True, help="Leave out the posts with this. May be repeated.")
@json_option
def watch(
    store: Path, name: str | None, words: tuple[str, ...], exclude: tuple[str, ...], as_json: bool
) -> None:
    """Keep track of the posts with any of these WORDS. With no NAME, list the watches."""
    if name is None:
        with Store.open(store, readonly=True) as opened:
            output.show(opened.sql("SELECT * FROM watches"), as_json, "no watches")
        return
    with open_to_change(store) as opened:
        posts = opened.watch(name, words or name, exclude=exclude)
    done(as_json, f"watching {name}: {posts:,} posts so far", name=name, posts=posts)


@click.command()
@store_argument
@click.argument("name")
@json_option
def unwatch(store: Path, name: str, as_json: bool) -> None:
    """End a watch."""
    with open_to_change(store) as opened:
        opened.unwatch(name)
    done(as_json, f"no longer watching {name}", name=name)


@click.command()
@store_argument
@click.argument("words", nargs=-1, required=True)
@limit_option(10)
@json_option
def related_words(store: Path, words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Suggest words that the stream uses like these."""
    output.warn_of_compiling()
    with Store.open(store, readonly=True) as opened:
        found = opened.related_words(words, limit=limit)
    output.show(found, as_json, "the latest posts have too few uses of these words")


@click.command()
@store_argument
@click.option("--after", default=0, type=click.IntRange(min=0), help="The last id that you have.")
@json_option
def alerts(store: Path, after: int, as_json: bool) -> None:
    """List new events and watches' surges, oldest first."""
    with Store.open(store, readonly=True) as opened:
        output.show(opened.alerts(after=after), as_json, "no alerts")
