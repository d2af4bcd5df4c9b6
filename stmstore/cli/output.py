"""What the command line shows: tables for people, JSON for programs, progress on standard error."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
import orjson

from ..inputs.posts import IngestReport
from ..results import OnProgress, Results, as_text

# Escape sequences and direction marks in a post must not drive the terminal.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_GAP = "  "
# Six Chinese characters still say what a cell is about.
_NARROWEST = 12
_REJECTIONS_SHOWN = 20


def printable(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def _plain(value: Any) -> Any:
    """What JSON holds in place of a value that it has no type for."""
    if isinstance(value, bytes):
        return value.hex()
    if hasattr(value, "_asdict"):
        return value._asdict()
    return str(value)


def as_json(value: Any, *, indent: bool = False) -> str:
    if isinstance(value, Results):
        value = value.to_dicts()
    options = orjson.OPT_NON_STR_KEYS
    if indent:
        options |= orjson.OPT_INDENT_2
    text = orjson.dumps(value, _plain, options).decode()
    return re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)


def show(results: Results[Any], json: bool, empty: str = "no rows") -> None:
    if json:
        click.echo(as_json(results, indent=True))
    elif results:
        table(results.columns, results)
    else:
        note(empty)


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import DataRow, Line, TableFormat, tabulate

    lines = [[printable(as_text(cell)) for cell in row] for row in [columns, *rows]]
    if sys.stdout.isatty():
        lines = _cut_to_the_terminal(lines)
    cells = DataRow("", _GAP, "")
    # The built-in formats pad each heading, which makes a table wider than its cells need.
    layout = TableFormat(None, Line("", "-", _GAP, ""), None, None, cells, cells, 0, None)
    click.echo(tabulate(lines[1:], lines[0], layout, disable_numparse=True))


def _cut_to_the_terminal(lines: list[list[str]]) -> list[list[str]]:
    """The widest columns give way first."""
    from wcwidth import wcswidth

    def cut(text: str, room: int) -> str:
        if wcswidth(text) <= room:
            return text
        text = text[:room]
        while wcswidth(text) >= room:
            text = text[:-1]
        return text + "…"

    widths = [max(map(wcswidth, column)) for column in zip(*lines, strict=True)]
    spare = shutil.get_terminal_size().columns - len(_GAP) * len(widths)
    while sum(widths) > spare and max(widths) > _NARROWEST:
        widest = widths.index(max(widths))
        widths[widest] = max(_NARROWEST, min(widths[widest] - 1, spare))
    return [list(map(cut, line, widths, strict=True)) for line in lines]


@contextmanager
def progress() -> Iterator[OnProgress]:
    """A bar on a terminal; in a log, a line now and then."""
    from tqdm import tqdm

    bars: dict[str, Any] = {}

    def advance(stage: str, done: int, total: int | None) -> None:
        if stage not in bars:
            for bar in bars.values():
                bar.close()
            pace = (
                {"leave": False}
                if sys.stderr.isatty()
                else {"mininterval": 10, "maxinterval": 60, "delay": 10}
            )
            bars[stage] = tqdm(desc=stage, unit=" posts", **pace)
        bars[stage].total = total
        bars[stage].update(done - bars[stage].n)

    try:
        yield advance
    finally:
        for bar in bars.values():
            bar.close()


def warn_of_compiling() -> None:
    from ..arrays import compiled

    def once() -> None:
        compiled.before_compiling.clear()
        note(
            "Compiling the samplers for this computer. This takes a few seconds, "
            "the first time only."
        )

    compiled.before_compiling[:] = [once]


def show_rejections(report: IngestReport) -> None:
    for kind, found in (("rejected", report.rejections), ("edit", report.conflicts)):
        for rejection in found[:_REJECTIONS_SHOWN]:
            note(f"{kind}: {rejection}")
    if report.rejected > _REJECTIONS_SHOWN:
        note(
            f"... and {report.rejected - _REJECTIONS_SHOWN:,} more rejected; "
            "--json lists up to 1,000"
        )
