"""Tell what kind of file an input is, and read its records."""

import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TextIO

from ..errors import InputError
from ..file_names import JSON_LINES, TABLES, suffix_of
from . import frames, json_files, tables
from .files import bounded_lines, line_fault, open_bytes, open_text
from .records import Fault, Record

_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OPENS_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{"\]])')
_HEAD = 100_000


def read_records(path: Path, name: str, encoding: str | None, chosen: Mapping[str, str]) -> Iterator[Record]:
    """A file that breaks off keeps the records before the break."""
    position: object = 0
    try:
        for position, record in _records(path, name, encoding, chosen):
            yield position, record
    except (EOFError, OSError, UnicodeError, zlib.error) as error:
        cause = f"the file is cut short or damaged ({error})"
        if isinstance(error, UnicodeError):
            cause = f"the text is not in the encoding that was used ({error}); give it with --encoding"
        if not position:
            raise InputError(f"{name}: {cause}") from None
        yield position, Fault(f"nothing after this was read: {cause}")


def _records(path: Path, name: str, encoding: str | None, chosen: Mapping[str, str]) -> Iterator[Record]:
    with open_bytes(path) as raw:
        magic = raw.read(4)
        raw.seek(0)
        if magic == b"PAR1" or magic in _SPREADSHEETS:
            yield from (frames.parquet(name, raw) if magic == b"PAR1" else tables.spreadsheet(name, raw, chosen))
            return
    with open_text(path, encoding) as file:
        head, suffix = file.read(_HEAD).lstrip("\ufeff"), suffix_of(name)
        file.seek(0)
        if (
            suffix in (*JSON_LINES, ".json")
            or suffix not in TABLES
            and (_OPENS_JSON.match(head) or json_files.SCRIPT_PREFIX.match(head))
        ):
            yield from (json_files.json_lines(file) if _is_json_lines(head, suffix) else json_files.json_document(file))
        elif suffix in TABLES or chosen or _has_header(name, head, suffix):
            yield from tables.delimited(name, file, chosen)
        else:
            yield from _plain_lines(file)


def _is_json_lines(head: str, suffix: str) -> bool:
    lines = [line.strip() for line in islice(filter(str.strip, head.split("\n")), 2)]
    if not lines or lines[0] == "{" or lines[0].startswith("["):
        return False
    return suffix in JSON_LINES or len(lines) > 1 and lines[0].endswith("}") and lines[1].startswith("{")


def _has_header(name: str, head: str, suffix: str) -> bool:
    """In a .txt file, a line such as 内容 is more likely a post than a header."""
    found = tables.choose_separator(name, head.splitlines(keepends=True)[:10], {})
    if not found:
        return False
    separator, header = found
    several = sum(map(bool, header.layout.routes.values())) > 1 or separator == "\t" and len(header.names) > 1
    return several or header.index == 0 and suffix != ".txt"


def _plain_lines(file: TextIO) -> Iterator[Record]:
    for number, line in enumerate(bounded_lines(file), 1):
        if line.strip():
            fault = line_fault(line, file.encoding)
            yield number, Fault(fault) if fault else line.strip()
