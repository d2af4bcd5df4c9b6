"""Verbs that look after a store."""

from dataclasses import asdict
from pathlib import Path

import click

from ..errors import StoreError, StoreLockedError
from ..store import Store
from . import output
from .options import json_option, store_argument


def open_to_change(path: Path) -> Store:
    """Unlike `ingest`, these verbs never create a store."""
    Store.open(path, readonly=True).close()
    output.warn_of_compiling()
    return Store.open(path)


def done(as_json: bool, sentence: str, **facts: object) -> None:
    click.echo(output.as_json(facts) if as_json else output.printable(sentence))


@click.command()
@store_argument
@json_option
def status(store: Path, as_json: bool) -> None:
    """Show counts, the backlog, sources and settings."""
    with Store.open(store, readonly=True) as opened:
        facts = asdict(opened.status())
    if as_json:
        click.echo(output.as_json(facts, indent=True))
        return
    settings, sources = facts.pop("settings"), facts.pop("sources")
    for name in ("stop_words", "user_words", "slang"):
        settings[name] = f"{len(settings[name]):,} entries"
    rows = [*facts.items(), *((f"source {name}", health) for name, health in sources.items())]
    output.table(
        ("", ""),
        rows
        + [(f"setting {name}", value) for name, value in settings.items() if value is not None],
    )


@click.command()
@store_argument
@json_option
def relabel(store: Path, as_json: bool) -> None:
    """Bring the window's labels and tags up to date, and retry posts that were set aside."""
    with open_to_change(store) as opened:
        retried, changed = opened.retry_failed(), opened.relabel()
    done(as_json, f"{changed:,} posts changed topic", changed=changed, retried=retried)


@click.command()
@store_argument
@click.option("--repair", is_flag=True, help="Make again what can be made from the stored posts.")
@json_option
def check(store: Path, repair: bool, as_json: bool) -> int:
    """Check the database, the checkpoints and the counts."""
    with open_to_change(store) if repair else Store.open(store, readonly=True) as opened:
        found = opened.check(repair=repair)
    if as_json:
        click.echo(output.as_json({"ok": found.ok, **asdict(found)}, indent=True))
    else:
        lines = [f"repaired: {line}" for line in found.repaired] + [
            f"problem: {line}" for line in found.problems
        ]
        click.echo("\n".join(map(output.printable, [*lines, "ok"] if found.ok else lines)))
        if not found.ok and not repair:
            output.note("--repair rebuilds counts and checkpoints from the stored posts")
    return int(not found.ok)


@click.command()
@store_argument
@click.argument("destination", type=click.Path(path_type=Path))
@json_option
def backup(store: Path, destination: Path, as_json: bool) -> None:
    """Copy the store to a new folder, even while it runs."""
    with Store.open(store, readonly=True) as opened:
        opened.backup(destination)
    done(as_json, f"copied to {destination}", destination=str(destination))


@click.command()
@store_argument
@click.option("--user", help="Erase everything by the user with this id.")
@click.option("--post-id", "post_ids", multiple=True, help="Erase this post. May be repeated.")
@click.option(
    "--wait", default=60.0, show_default=True, help="Seconds to wait for a running writer."
)
@json_option
def forget(
    store: Path, user: str | None, post_ids: tuple[str, ...], wait: float, as_json: bool
) -> None:
    """Erase posts from rows, tags, the model and the files, even while the store runs."""
    from ..inbox import Inbox

    if not user and not post_ids:
        raise click.UsageError("say what to forget with --user or --post-id")
    try:
        with open_to_change(store) as opened:
            posts = opened.forget(user=user, post_ids=post_ids)
        done(as_json, f"forgot {posts:,} posts", forgotten=posts)
    except StoreLockedError:
        if not Inbox(store).forget(user=user, post_ids=post_ids, wait=wait):
            raise StoreError(
                f"the erasure has not finished in {wait:g} s: the store's writer is idle, "
                "or a reader holds it up; "
                "the request stands, and is carried out at the writer's next tick, "
                "ingest or opening"
            ) from None
        done(as_json, "the running writer has forgotten them", forgotten=None)


@click.command()
@store_argument
@click.option(
    "--before", required=True, metavar="DAY", help="Drop the posts before this day or time."
)
@json_option
def prune(store: Path, before: str, as_json: bool) -> None:
    """Drop old posts, keeping topic and tag history."""
    with open_to_change(store) as opened:
        posts = opened.prune(before=before)
    done(as_json, f"pruned {posts:,} posts", pruned=posts)
