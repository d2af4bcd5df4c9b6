"""What the command line shows: tables for people, JSON for programs, progress on standard error."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
import orjson

from ..ingest.writer import OnProgress
from ..posts import IngestReport
from ..results import Results, as_text

# Escape sequences and direction marks in a post must not drive the terminal.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NARROWEST = 12
_REJECTIONS_SHOWN = 20


def printable(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def as_json(value: Any, *, indent: bool = False) -> str:
    def plain(odd: Any) -> Any:
        return odd.hex() if isinstance(odd, bytes) else odd._asdict() if hasattr(odd, "_asdict") else str(odd)

    value = value.to_dicts() if isinstance(value, Results) else value
    text = orjson.dumps(value, plain, orjson.OPT_NON_STR_KEYS | orjson.OPT_INDENT_2 * indent).decode()
    return re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)


def show(results: Results[Any], json: bool, empty: str = "no rows") -> None:
    if json:
        click.echo(as_json(results, indent=True))
    elif results:
        table(results.columns, results)
    else:
        note(empty)


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """On a terminal, the widest columns are cut to fit."""
    from wcwidth import wcswidth

    def width(text: str) -> int:
        return len(text) if text.isascii() else max(wcswidth(text), 0)

    def fit(text: str, room: int) -> str:
        if width(text) > room:
            text = text[:room]
            while width(text) >= room:
                text = text[:-1]
            text += "…"
        return text + " " * (room - width(text))

    lines = [[printable(as_text(cell)) for cell in row] for row in [columns, *rows]]
    widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
    spare = shutil.get_terminal_size().columns - 2 * len(widths)
    while sys.stdout.isatty() and sum(widths) > spare and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] = max(_NARROWEST, min(max(widths) - 1, spare))
    lines.insert(1, ["-" * min(room, 60) for room in widths])
    click.echo("\n".join("  ".join(map(fit, line, widths)).rstrip() for line in lines))


@contextmanager
def progress() -> Iterator[OnProgress]:
    """A bar on a terminal; in a log, a line now and then."""
    from tqdm import tqdm

    bars: dict[str, Any] = {}

    def advance(stage: str, done: int, total: int | None) -> None:
        if stage not in bars:
            for bar in bars.values():
                bar.close()
            pace = {"leave": False} if sys.stderr.isatty() else {"mininterval": 10, "maxinterval": 60, "delay": 10}
            bars[stage] = tqdm(desc=stage, unit=" posts", **pace)
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    try:
        yield advance
    finally:
        for bar in bars.values():
            bar.close()


def warn_of_compiling() -> None:
    from .. import compiled

    def once() -> None:
        compiled.before_compiling.clear()
        note("Compiling the samplers for this computer. This takes a few seconds, the first time only.")

    compiled.before_compiling[:] = [once]


def show_rejections(report: IngestReport) -> None:
    for kind, found in (("rejected", report.rejections), ("edit", report.conflicts)):
        for rejection in found[:_REJECTIONS_SHOWN]:
            note(f"{kind}: {rejection}")
    if report.rejected > _REJECTIONS_SHOWN:
        note(f"... and {report.rejected - _REJECTIONS_SHOWN:,} more rejected; --json lists up to 1,000")
