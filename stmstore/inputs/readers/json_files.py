"""Records from JSON Lines, and from JSON documents of any size."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import orjson

from .files import bounded_lines, line_fault
from .records import Fault, Record, unpack

LARGEST_VALUE = 256_000_000
_TOO_LARGE = f"one JSON value runs past the limit of {LARGEST_VALUE:,} characters; use JSON Lines"
_BLOCK = 1 << 20
# No number, keyword or escape that a block's end can cut is longer.
_LONGEST_LITERAL = 20
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\[\];\ufeff\x1a]*")
_OPENING = re.compile(r'\{"[^"]{1,50}":')
SCRIPT_PREFIX = re.compile(r"\ufeff?window\.YTD\.[\w.]+ ?= ?")
"""X's archive wraps its JSON in an assignment."""


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    cause = str(getattr(error, "msg", error))
    return f"not valid JSON: {cause.removesuffix(' starting at').removesuffix(' at')}"


def line_records(number: int, line: str, encoding: str) -> list[Record]:
    try:
        value: Any = orjson.loads(line)
    except orjson.JSONDecodeError:
        return _odd_line_records(number, line, encoding)
    if type(value) is dict and "text" in value:
        return [(number, value)]
    return [(number, record) for record in unpack(value)]


def _odd_line_records(number: int, line: str, encoding: str) -> list[Record]:
    # A file that was truncated under its writer starts again after a run of NULs.
    line = line.strip("\0")
    if not line.strip(" \t\n\r,[]\0\x1a\u3000"):
        return []
    reason = line_fault(line, encoding)
    if reason is None:
        # Collectors write NaN, half emoji and trailing commas, which only the slower parser takes.
        try:
            value = _DECODER.decode(line.strip().rstrip(","))
            return [(number, record) for record in unpack(value)]
        except (ValueError, RecursionError) as error:
            reason = _reason(error)
    return [(number, Fault(reason, line.rstrip("\r\n"))), *_after_a_cut_line(number, line)]


def _after_a_cut_line(number: int, line: str) -> list[Record]:
    """A crawler that died in mid-line writes its next post, which opens alike, after the cut."""
    opening = _OPENING.match(line)
    restart = line.find(opening[0], 1) if opening else -1
    if restart < 0:
        return []
    try:
        return [(number, record) for record in unpack(orjson.loads(line[restart:]))]
    except orjson.JSONDecodeError:
        return []


def json_lines(file: TextIO) -> Iterator[Record]:
    encoding = file.encoding
    for number, line in enumerate(bounded_lines(file), 1):
        yield from line_records(number, line, encoding)


def json_document(file: TextIO) -> Iterator[Record]:
    """The items of a top-level array one at a time, or values that follow one another.

    Streaming parsers refuse the NaN, raw line breaks and half emoji that collectors write, so the
    standard library's parser is given one value at a time.
    """
    text = file.read(_BLOCK)
    prefix = SCRIPT_PREFIX.match(text)
    start = prefix.end() if prefix else 0
    line = 1
    counted_to = start
    while True:
        start = _BETWEEN_VALUES.match(text, start).end()  # type: ignore[union-attr]
        line += text.count("\n", counted_to, start)
        counted_to = start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            unread = len(text) - start
            if unread > LARGEST_VALUE:
                yield line, Fault(_TOO_LARGE)
                return
            wrong_at = getattr(error, "pos", start)
            # The parser places an unterminated string at its start, and other cuts near the end.
            may_be_cut = wrong_at > len(text) - _LONGEST_LITERAL or "Unterminated" in str(error)
            if may_be_cut and (more := file.read(max(_BLOCK, unread))):
                text = text[start:] + more
                start = counted_to = 0
                continue
            if unread:
                line += text.count("\n", start, wrong_at)
                yield line, Fault(f"{_reason(error)}; the rest of the file was not read")
            return
        if fault := line_fault(text[start : min(end, start + _BLOCK)], file.encoding):
            yield line, Fault(fault, text[start:end])
        else:
            yield from ((line, record) for record in unpack(value))
        start = end
