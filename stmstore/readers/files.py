"""Open an input as bytes or as text, gzipped or not."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TextIO

from ..errors import InputError

LONGEST_LINE = 16_000_000
_SAMPLE_BYTES = 200_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5hkscs", "cp1252")
_UNDECODED = re.compile("[\udc80-\udcff]")


def open_bytes(path: Path) -> IO[bytes]:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def encoding_of(path: Path) -> str:
    import chardet

    with open_bytes(path) as file:
        sample = file.read1(_SAMPLE_BYTES)  # type: ignore[attr-defined]
    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")["encoding"]
    if found is None:
        raise InputError(f"{path} is not a text file, a spreadsheet or a Parquet file")
    return found


def open_text(path: Path, encoding: str | None) -> TextIO:
    """Bytes that do not decode become marks that `line_fault` finds, so that good lines are kept."""
    try:
        name = codecs.lookup(encoding or encoding_of(path)).name
        errors = "strict" if name.startswith(("utf-16", "utf-32")) else "surrogateescape"
        return io.TextIOWrapper(open_bytes(path), name, errors)
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8, gb18030, big5 or utf-16") from None


def bounded_lines(file: TextIO) -> Iterator[str]:
    """Lines without byte order marks. One past the limit is cut there, and its rest is skipped."""
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            rest = line
            while rest and not rest.endswith("\n"):
                rest = file.readline(LONGEST_LINE)
        yield line[1:] if line[0] == "\ufeff" else line


def line_fault(line: str, encoding: str) -> str | None:
    if len(line) >= LONGEST_LINE:
        return f"the line is longer than the limit of {LONGEST_LINE:,} characters"
    if not line.isascii() and _UNDECODED.search(line):
        return f"the line is not valid {encoding} text; give the file's encoding (--encoding)"
    return None
