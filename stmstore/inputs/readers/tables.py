"""Records from rows of cells: CSV and its kin, and spreadsheets."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any, NamedTuple, TextIO

from ...errors import InputError
from .files import bounded_lines, line_fault
from .layouts import Layout, find_layout, no_text_error, plain_name
from .records import Fault, Record

Row = tuple[int, Sequence[Any] | Fault]

_SEPARATORS = ",\t;|，"
_HEADER_SEARCH = 30
_LONGEST_NAME = 100
# How spreadsheets and pandas dress up an id.
_DRESSED_ID = re.compile(r"""="(.*)"|'(\d+)|(\d+)[.,]0+|(\d{1,3}(?:,\d{3})+)""")
_SPREADSHEET_DIGITS = 1e15


class Header(NamedTuple):
    index: int  # type: ignore[assignment]
    names: list[str]
    layout: Layout


def _names_of(cells: Sequence[Any]) -> list[str]:
    """A repeated name gains its place, spelt in blanks, so that both columns are seen."""
    names: dict[str, None] = {}
    for place, cell in enumerate(cells):
        name = str(cell).strip()
        if name in names:
            name += f"{place:b}".replace("0", " ").replace("1", "\t")
        names[name] = None
    return list(names)


def _known_fields(layout: Layout) -> int:
    return len([routes for routes in layout.routes.values() if routes])


def find_header(name: str, rows: Sequence[Row], chosen: Mapping[str, str]) -> Header | None:
    """The row with the most known names, below any title."""
    best: Header | None = None
    for index, (_, cells) in enumerate(rows):
        if isinstance(cells, Fault) or any(len(str(cell)) > _LONGEST_NAME for cell in cells):
            continue
        names = _names_of(cells)
        try:
            layout = find_layout(dict.fromkeys(names, ""), chosen)
        except InputError as error:
            if best:
                continue
            raise InputError(f"{name}: {error}") from None
        if layout and (best is None or _known_fields(layout) > _known_fields(best.layout)):
            best = Header(index, names, layout)
    return best


def _records(rows: Iterable[Row], header: Header, separator: str = "") -> Iterator[Record]:
    names, routes = header.names, header.layout.routes
    width = max(place for place, name in enumerate(names) if name.strip()) + 1
    id_names = [
        route[0]
        for field in ("id", "user", "reply_to_user", "reposted_id")
        for route in routes[field]
    ]
    plain = list(map(plain_name, names[:width]))
    text_at = names.index((routes["text"] or routes["tokens"])[0][0])
    after = header.layout.format.unlisted_column_after
    unlisted = names.index(after) + 1 if after in names and "日期" in names else 0
    for number, cells in islice(rows, header.index + 1, None):
        if isinstance(cells, Fault):
            yield number, cells
            continue
        if not any(cell is not None and str(cell).strip() for cell in cells):
            continue
        text = cells[text_at] if text_at < len(cells) else None
        if (
            isinstance(text, str)
            and len(text) < _LONGEST_NAME
            and text.strip().lower() == names[text_at].lower()
            and list(map(plain_name, cells[:width])) == plain
        ):
            continue
        if unlisted and _is_shifted(cells, names.index("日期")):
            cells = [*cells[:unlisted], *cells[unlisted + 1 :]]
        if len(cells) > len(names) and any(cells[len(names) :]):
            if len(names) > 1:
                reason = (
                    f"the row has {len(cells)} cells and the header {width}; "
                    f"quote text that holds a {separator!r}"
                )
                yield number, Fault(reason, separator.join(map(str, cells)))
                continue
            cells = [separator.join(cells)]
        record = dict(zip(names, chain(cells, [None] * (len(names) - len(cells))), strict=False))
        for name in id_names:
            cell = record[name]
            if isinstance(cell, str) and (dressed := _DRESSED_ID.fullmatch(cell.strip())):
                record[name] = dressed[dressed.lastindex or 0].replace(",", "")
        yield number, record


def _is_shifted(cells: Sequence[Any], date_at: int) -> bool:
    def is_date(place: int) -> bool:
        return place < len(cells) and re.match(r"\d{4}[-/]\d", str(cells[place])) is not None

    return not is_date(date_at) and is_date(date_at + 1)


def _split_rows(lines: Iterator[str], separator: str, encoding: str) -> Iterator[Row]:
    """A stray quote spoils only its own line: the lines that it swallowed are read again."""
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    number = 1
    width = 0
    while True:
        reader = csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                raw = "".join(taken)
                fault = line_fault(raw, encoding)
                yield number, Fault(fault, raw) if fault else cells
                if number < _HEADER_SEARCH:
                    width = max(width, len(cells))
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, _row_that_csv_refused(taken[0], separator, width, encoding)
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def _row_that_csv_refused(
    line: str, separator: str, width: int, encoding: str
) -> list[str] | Fault:
    """A line typed by hand has quotes that quote nothing. It stands if it has the right width."""
    if fault := line_fault(line, encoding):
        return Fault(fault, line)
    limit = csv.field_size_limit()
    if len(line) > limit:
        return Fault(f"a cell is longer than the limit of {limit:,} characters", line)
    cells = line.rstrip("\n").split(separator)
    if len(cells) == width:
        return cells
    return Fault("a quoted cell is not closed, or has a stray quote", line)


def choose_separator(
    name: str, head: Sequence[str], chosen: Mapping[str, str]
) -> tuple[str, Header] | None:
    """The separator under which a header shows the most known names."""
    headers = {}
    for separator in _SEPARATORS:
        rows = list(_split_rows(iter(head), separator, "text"))
        if header := find_header(name, rows, chosen):
            headers[separator] = header

    def merit(separator: str) -> tuple[int, int]:
        header = headers[separator]
        return _known_fields(header.layout), len(header.names)

    best = max(headers, key=merit, default=None)
    return None if best is None else (best, headers[best])


def delimited(name: str, file: TextIO, chosen: Mapping[str, str]) -> Iterator[Record]:
    lines = bounded_lines(file)
    head = list(islice(lines, _HEADER_SEARCH))
    if not "".join(head).strip():
        return
    found = choose_separator(name, head, chosen)
    if not found:
        widest = max(head[:5], key=lambda line: len(re.split(f"[{_SEPARATORS}]", line)))
        raise no_text_error(name, re.split(f"[{_SEPARATORS}]", widest), chosen)
    separator, header = found
    rows = _split_rows(chain(head, lines), separator, file.encoding)
    yield from _records(rows, header, separator)


def spreadsheet(name: str, file: IO[bytes], chosen: Mapping[str, str]) -> Iterator[Record]:
    """Every sheet that has posts. A place is a row, with its sheet's name if there are several."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for title in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"{name} is not a spreadsheet that can be read ({error}); if it is a zip file, "
            "unpack it"
        ) from None
    found = False
    for title, cells in sheets.items():
        rows: list[Row] = list(enumerate(_exact_numbers(cells), 1))
        if header := find_header(name, rows[:_HEADER_SEARCH], chosen):
            found = True
            for number, record in _records(rows, header):
                yield f"{title}:{number}" if len(sheets) > 1 else number, record
    filled = [row for cells in sheets.values() for row in cells[:5] if any(row)]
    if filled and not found:
        raise no_text_error(name, max(filled, key=lambda row: sum(map(bool, row))), chosen)


def _exact_numbers(rows: list[list[Any]]) -> list[list[Any]]:
    """Excel keeps 15 digits. A column of longer numbers that all end in 0 has been through it."""
    intact = {
        column
        for row in rows
        for column, cell in enumerate(row)
        if isinstance(cell, float) and _SPREADSHEET_DIGITS <= cell < 2**53 and cell % 10
    }
    for row in rows:
        for column, cell in enumerate(row):
            if isinstance(cell, float) and cell.is_integer():
                exact = abs(cell) < (2**53 if column in intact else _SPREADSHEET_DIGITS)
                row[column] = int(cell) if exact else f"{cell:.5E}"
    return rows
