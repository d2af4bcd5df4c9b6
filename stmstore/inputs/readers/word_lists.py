"""Read user dictionaries, stop-word lists and slang tables."""

import re
from pathlib import Path

from ...errors import InputError
from .files import bounded_lines, line_fault, open_text

# jieba's dictionaries follow a word with its frequency, its part of speech, or both.
_JIEBA_NOTES = re.compile(r"(?:\s\d+(?:\s[a-z]{1,4})?|(?<=[^\x00-\x7f])\s[a-z]{1,4})$")
_SEPARATOR = re.compile(r"\s*[\t,，;；、=]\s*")


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    rows = []
    with open_text(path, None) as file:
        for number, line in enumerate(bounded_lines(file), 1):
            if fault := line_fault(line, file.encoding):
                raise InputError(
                    f"{path}:{number}: {fault.partition(';')[0]}; save the file as UTF-8"
                )
            cells = [
                cell.strip('"') for cell in _SEPARATOR.split(" ".join(line.split(" ")).strip())
            ]
            if any(cells) and not line.startswith("# "):
                rows.append((number, list(filter(None, cells))))
    return rows


def read_words(path: Path) -> list[str]:
    """A word a line, as jieba has it, or several parted by commas."""
    words = []
    for _, cells in _lines(path):
        noted = len(cells) > 1 and cells[1].isdigit()
        words += [
            _JIEBA_NOTES.sub("", " ".join(cell.split())) for cell in (cells[:1] if noted else cells)
        ]
    return words


def read_slang(path: Path) -> dict[str, str]:
    table = {}
    for number, cells in _lines(path):
        if len(cells) < 2:
            raise InputError(
                f"{path}:{number}: expected slang and its meaning, parted by a tab or a comma"
            )
        table[cells[0]] = " ".join(cells[1:])
    return table
