"""Verbs that take posts in."""

from contextlib import suppress
from itertools import chain
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import click

from ..inputs.posts import IngestReport, Rejection
from ..results import Alert
from ..settings import validate
from ..store import Store
from . import output
from .options import json_option, reading_options, settings_options, split_settings, store_argument

_FIRST_POSTS = 100


def _print_alert(alert: Alert) -> None:
    what = "new event" if alert.kind == "event" else "watch surges"
    click.echo(output.printable(f"{alert.raised_at} {what}: {alert.name}"))


def _finish(report: IngestReport, summary: str, as_json: bool) -> int:
    output.show_rejections(report)
    click.echo(output.as_json(report, indent=True) if as_json else summary)
    if report.failed:
        output.note(
            f"{report.failed:,} posts could not be labelled; the failed_posts view says why"
        )
    return int(bool(report.rejected or report.failed))


@click.command()
@store_argument
@click.argument("paths", nargs=-1, required=True)
@reading_options
@settings_options
@json_option
def ingest(store: Path, paths: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Store and label the posts in files, folders, or - for standard input."""
    from ..inputs.readers import read_posts

    started, settings = monotonic(), validate(split_settings(options))
    posts = read_posts(paths, on_layout=output.note, **options)
    # A file that cannot be read at all fails here, before a store is created.
    rejections: list[Rejection] = []
    while isinstance(first := next(posts, None), Rejection) and len(rejections) < _FIRST_POSTS - 1:
        rejections.append(first)
    if first is None and not rejections:
        output.note("the input holds no posts")
    if first is None and rejections and not store.exists():
        # A new store would fix its settings, though the command must be run again.
        report = IngestReport(rejected=len(rejections), rejections=rejections)
    else:
        output.warn_of_compiling()
        with Store.open(store, **settings) as opened, output.progress() as progress:
            report = opened.ingest(
                chain(rejections, [] if first is None else [first], posts), on_progress=progress
            )
    if report.duplicates and settings.keys() & {"stop_words", "user_words", "slang"}:
        output.note(
            "new word lists apply to new posts; stmstore relabel applies them to the stored ones"
        )
    if report.renamed:
        output.note(
            f"{report.renamed:,} posts had the id of another post, and are kept under a longer one"
        )
    edits = f"{report.edits:,} edits, " if report.edits else ""
    counts = (
        f"{report.accepted:,} accepted, {report.duplicates:,} duplicates, "
        f"{edits}{report.rejected:,} rejected"
    )
    return _finish(report, f"{counts}, in {monotonic() - started:.1f} s", as_json)


@click.command()
@store_argument
@click.argument("source", required=False)
@click.option("--table", help="Follow this table, taking SOURCE as a SQLAlchemy URL.")
@click.option("--key", help="The table's growing column, if that is not its primary key.")
@click.option("--every", default=1.0, show_default=True, help="Seconds between polls.")
@reading_options
@settings_options
def follow(
    store: Path,
    source: str | None,
    table: str | None,
    key: str | None,
    every: float,
    **options: Any,
) -> None:
    """Keep labelling a growing file or folder, a table, or the inbox, until Ctrl-C."""
    from sqlalchemy.exc import ArgumentError

    from ..sources.files import JsonLinesSource
    from ..sources.tables import SqlSource

    settings, encoding = split_settings(options), options.pop("encoding")
    poll: Any = source and JsonLinesSource(source, encoding=encoding, **options)
    if table:
        try:
            poll = SqlSource(source or "", table, key=key, **options)
        except (ArgumentError, ImportError) as error:
            raise click.UsageError(
                f"with --table, SOURCE must be a URL such as sqlite:///posts.db ({error})"
            ) from None
    output.warn_of_compiling()
    with Store.open(store, **settings) as opened, suppress(KeyboardInterrupt):
        follower = opened.follow(poll, every=every, on_alert=_print_alert)
        output.note(f"following {follower.name}; Ctrl-C stops")
        said: dict[str, str | None] = {}
        while True:
            sleep(1)
            status = opened.status()
            rejection = status.sources.get(follower.name, {}).get("last_rejection")
            news = {
                "counts": f"{status.posts:,} posts, {status.pending:,} pending, "
                f"{status.topics} topics",
                "error": follower.error and f"failing, will retry: {follower.error}",
                "rejection": rejection and f"rejected: {rejection}",
            }
            for kind, line in news.items():
                if line and line != said.get(kind):
                    output.note(line)
            said = news


@click.command()
@store_argument
@click.argument("inputs", nargs=-1, required=True)
@click.option(
    "--output",
    "folder",
    required=True,
    type=click.Path(path_type=Path),
    help="Where the Parquet files go.",
)
@click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler. Without one, a local cluster starts."
)
@click.option(
    "--partition-size",
    default=50_000,
    type=click.IntRange(1, 10**6),
    show_default=True,
    help="Posts in a task.",
)
@reading_options
@json_option
def backfill(
    store: Path,
    inputs: tuple[str, ...],
    folder: Path,
    scheduler: str | None,
    partition_size: int,
    as_json: bool,
    **options: Any,
) -> int:
    """Label an archive on Dask with the store's present model, into Parquet files."""
    from ..cluster import backfill as run
    from ..inputs.readers import read_posts

    posts = read_posts(inputs, on_layout=output.note, **options)
    with output.progress() as progress:
        report = run(
            store,
            posts,
            folder,
            scheduler=scheduler,
            partition_size=partition_size,
            on_progress=progress,
        )
    counts = (
        f"{report.accepted:,} posts in {folder}, {report.duplicates:,} duplicates, "
        f"{report.rejected:,} rejected"
    )
    return _finish(report, counts, as_json)
