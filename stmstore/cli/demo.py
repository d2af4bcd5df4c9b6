"""`stmstore demo`: a synthetic stream through the real pipeline."""

from pathlib import Path

import click

from ..store import Store
from . import output

_USER = "用户01"
_HISTORY = """\
SELECT month, group_concat(tag, ' ') AS tags FROM (
  SELECT substr(day, 1, 7) AS month, tag,
         rank() OVER (PARTITION BY substr(day, 1, 7) ORDER BY sum(weight) DESC) AS place
  FROM user_tag_history WHERE user_id = ? GROUP BY month, tag
) WHERE place <= 4 GROUP BY month"""


@click.command()
@click.argument("store", default="stmstore-demo", type=click.Path(path_type=Path))
@click.option(
    "--output",
    "-o",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The report. [default: STORE.html]",
)
def demo(store: Path, page: Path | None) -> None:
    """Make a store from synthetic Chinese posts, and show what it finds."""
    from ..synthetic import stream

    output.warn_of_compiling()
    posts = list(stream())
    with (
        Store.open(store)
        if (store / "store.db").exists()
        else Store.open(store, topics=8, window=4000) as opened
    ):
        if opened.sql("SELECT 1 FROM posts WHERE post_id NOT LIKE 'synthetic-%' LIMIT 1"):
            raise click.UsageError(f"{store} holds real posts; give the demo a folder of its own")
        with output.progress() as progress:
            opened.ingest(posts, on_progress=progress)
        click.echo(
            f"{len(posts):,} synthetic posts are in {output.printable(str(store))}. Their topics:\n"
        )
        rows = [
            (t.id, t.size, (t.first_at or "")[:10], t.words[:7])
            for t in opened.topics(retired=True)
        ]
        output.table(("id", "posts", "since", "words"), rows)
        click.echo(f"\nHow the interests of {_USER} moved:\n")
        output.show(opened.sql(_HISTORY, [_USER]), json=False)
        click.echo(f"\nThe SQL that fetched it:\n\n{_HISTORY}\n")
        page = page or opened.path.with_name(f"{opened.path.name}.html")
        opened.report(page, users=[_USER])
        click.echo(f"Open {output.printable(str(page))} to explore it.")
