"""Open an input as bytes or as text, gzipped or not."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TextIO

from ...errors import InputError

LONGEST_LINE = 16_000_000

# As much as chardet examines.
_SAMPLE_BYTES = 200_000
# chardet's confidence has a scale for each encoding. Spoilt files were named GB18030 at up to 0.03
# and never Windows-1252, and a few Chinese characters were named other encodings at up to 0.21.
_LEAST_CONFIDENCE = {"gb18030": 0.04, "big5": 0.04, "big5hkscs": 0.04, "cp1252": 0.01}
_LEAST_CONFIDENCE_OF_OTHERS = 0.22
_WIDE = ("utf-16", "utf-32")
# A JSON document may be one line, and then its records stand for lines.
_LINE_OR_RECORD_END = re.compile(rb'(?<=\n)(?=[^\n])|(?<="\},)')
_UNDECODED = re.compile("[\udc80-\udcff]")
# Two GBK characters can be valid UTF-8 by chance, but hardly ever spell one of these.
_THREE_BYTE_CHARACTER = re.compile("[\u2000-\U0010ffff]")


def open_bytes(path: Path) -> IO[bytes]:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        return gzip.open(path) if zipped else path.open("rb")  # type: ignore[return-value]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def encoding_of(path: Path) -> str:
    """UTF-8, unless most of the file's lines with more than ASCII are not. chardet names those."""
    with open_bytes(path) as file:
        sample = _sample_that_is_not_utf8(file)
    if not sample:
        return "utf-8"

    import chardet

    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    name = codecs.lookup(found["encoding"]).name if found["encoding"] else ""
    if not name or found["confidence"] < _LEAST_CONFIDENCE.get(name, _LEAST_CONFIDENCE_OF_OTHERS):
        raise InputError(
            f"{path} is not UTF-8, and its encoding cannot be told for sure; "
            "if it is text, give --encoding (such as gb18030, big5 or cp1252) or save it as UTF-8"
        )
    return name


def _sample_that_is_not_utf8(file: IO[bytes]) -> bytes:
    """chardet rules UTF-8 out for one cut character, so it is shown nothing of such a file."""
    valid: list[bytes] = []
    invalid: list[bytes] = []
    sampled = plain_lines = 0
    # The reader of the records reports a file that is cut short.
    with suppress(EOFError, OSError, zlib.error):
        head = file.read(1000)
        if b"\0" in head.lstrip(b"\0") or head.startswith(
            (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        ):
            return head + file.read(_SAMPLE_BYTES)
        file.seek(0)
        while sampled < _SAMPLE_BYTES and (block := file.read(1 << 16)):
            block += file.readline(LONGEST_LINE)
            if block.isascii():
                plain_lines += block.count(b"\n")
                continue
            for line in _LINE_OR_RECORD_END.split(block):
                if line.isascii():
                    plain_lines += 1
                else:
                    (valid if _as_utf8(line) else invalid).append(line)
                    sampled += len(line)
    one_stray_line = len(invalid) == 1 and plain_lines > 10
    return b"" if len(valid) > len(invalid) or one_stray_line else b"".join(invalid)


def _as_utf8(line: bytes) -> str | None:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return None


def codec_named(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(
            f"there is no encoding {encoding!r}; try utf-8, gb18030, big5 or utf-16"
        ) from None
    return codecs.lookup(encoding).name


def is_wide(encoding: str) -> bool:
    """Whether even ASCII takes several bytes, so that a file cannot be cut at a newline byte."""
    return encoding.startswith(_WIDE)


def open_text(path: Path, encoding: str | None) -> TextIO:
    """Bytes that do not decode become marks that `line_fault` finds, so good lines are kept."""
    name = codec_named(encoding) if encoding else encoding_of(path)
    return io.TextIOWrapper(
        open_bytes(path), name, "strict" if is_wide(name) else "surrogateescape"
    )


def bounded_lines(file: TextIO) -> Iterator[str]:
    """Lines without byte order marks. One past the limit is cut there, and its rest is skipped."""
    encoding = file.encoding
    legacy = not encoding.startswith("utf")
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            rest = line
            while rest and not rest.endswith("\n"):
                rest = file.readline(LONGEST_LINE)
        if legacy and not line.isascii():
            line = decode_line(line.encode(encoding, "surrogateescape"), encoding)
        yield line[1:] if line[0] == "\ufeff" else line


def decode_line(raw: bytes, encoding: str) -> str:
    """A crawler may append UTF-8 to a file that Excel has saved in another encoding."""
    text = _as_utf8(raw)
    if text is not None and (encoding.startswith("cp125") or _THREE_BYTE_CHARACTER.search(text)):
        return text
    return raw.decode(encoding, "surrogateescape")


def line_fault(line: str, encoding: str) -> str | None:
    if len(line) >= LONGEST_LINE:
        return f"the line is longer than the limit of {LONGEST_LINE:,} characters"
    if not line.isascii() and _UNDECODED.search(line):
        return f"the line is not valid {encoding} text; give the file's encoding (--encoding)"
    return None
