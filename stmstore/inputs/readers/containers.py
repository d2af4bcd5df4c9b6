"""Tell what kind of file an input is, and read its records."""

import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

from ...errors import InputError
from ..file_names import JSON_LINES, TABLES, suffix_of
from . import frames, json_files, tables
from .files import bounded_lines, codec_named, encoding_of, line_fault, open_bytes, open_text
from .records import Fault, Record

_PARQUET = b"PAR1"
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OPENS_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{"\]])')
HEAD_CHARACTERS = 100_000


def text_encoding(path: Path, given: str | None) -> str | None:
    """The encoding to read a file in, or None for a spreadsheet or Parquet file."""
    with open_bytes(path) as raw, suppress(EOFError, OSError, zlib.error):
        if raw.read(4) in (_PARQUET, *_SPREADSHEETS):
            return None
    return codec_named(given) if given else encoding_of(path)


def read_records(
    path: Path, name: str, encoding: str | None, chosen: Mapping[str, str]
) -> Iterator[Record]:
    """A file that breaks off keeps the records before the break."""
    position: object = 0
    try:
        for position, record in _records(path, name, encoding, chosen):
            yield position, record
    except (EOFError, OSError, UnicodeError, zlib.error) as error:
        cause = f"the file is cut short or damaged ({error})"
        if isinstance(error, UnicodeError):
            cause = (
                f"the text is not in the encoding that was used ({error}); give it with --encoding"
            )
        if not position:
            raise InputError(f"{name}: {cause}") from None
        yield position, Fault(f"nothing after this was read: {cause}")


def _records(
    path: Path, name: str, encoding: str | None, chosen: Mapping[str, str]
) -> Iterator[Record]:
    if encoding is None:
        with open_bytes(path) as raw:
            is_parquet = raw.read(4) == _PARQUET
            raw.seek(0)
            yield from (
                frames.parquet(name, raw) if is_parquet else tables.spreadsheet(name, raw, chosen)
            )
        return
    with open_text(path, encoding) as file:
        head = file.read(HEAD_CHARACTERS).lstrip("\ufeff")
        suffix = suffix_of(name)
        file.seek(0)
        if is_json_lines(head, suffix):
            yield from json_files.json_lines(file)
        elif _is_json(head, suffix):
            yield from json_files.json_document(file)
        elif suffix in TABLES or chosen or _has_header(name, head, suffix):
            yield from tables.delimited(name, file, chosen)
        else:
            yield from _plain_lines(file)


def _is_json(head: str, suffix: str) -> bool:
    if suffix in (*JSON_LINES, ".json"):
        return True
    return suffix not in TABLES and bool(
        _OPENS_JSON.match(head) or json_files.SCRIPT_PREFIX.match(head)
    )


def is_json_lines(head: str, suffix: str) -> bool:
    """Whether a file that starts with `head` has a JSON value on each line."""
    lines = [line.strip() for line in islice(filter(str.strip, head.split("\n")), 2)]
    if not _is_json(head, suffix) or not lines or lines[0] == "{" or lines[0].startswith("["):
        return False
    if suffix in JSON_LINES:
        return True
    return len(lines) > 1 and lines[0].endswith("}") and lines[1].startswith("{")


def _has_header(name: str, head: str, suffix: str) -> bool:
    """In a .txt file, a line such as 内容 is more likely a post than a header."""
    found = tables.choose_separator(name, head.splitlines(keepends=True)[:10], {})
    if not found:
        return False
    separator, header = found
    several = sum(map(bool, header.layout.routes.values())) > 1 or (
        separator == "\t" and len(header.names) > 1
    )
    return several or (header.index == 0 and suffix != ".txt")


def _plain_lines(file: TextIO) -> Iterator[Record]:
    for number, line in enumerate(bounded_lines(file), 1):
        if line.strip():
            fault = line_fault(line, file.encoding)
            yield number, Fault(fault, line) if fault else line.strip()
