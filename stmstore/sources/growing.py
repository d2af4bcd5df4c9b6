"""Read what has been added to one followed file since its mark."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from os import SEEK_END
from pathlib import Path
from time import monotonic, time
from typing import IO

from ..inputs.file_names import JSON_LINES, TABLES, suffix_of
from ..inputs.posts import Post, Rejection
from ..inputs.readers import owner_of, read_file
from ..inputs.readers.containers import HEAD_CHARACTERS, is_json_lines, read_records, text_encoding
from ..inputs.readers.files import LONGEST_LINE, decode_line, is_wide, open_text
from ..inputs.readers.json_files import line_records
from ..inputs.readers.numbering import PostMaker
from ..inputs.readers.records import Fault, Record, RowReader
from ..inputs.times import DateOrder
from .marks import Mark
from .options import POSTS_PER_POLL

_BYTES_PER_POLL = 16 << 20
# A last row with no line end may be half written. After this long it is taken as it stands.
_STILL_SECONDS = 60
# A file that must be parsed from its start may take a tenth of the loop's time.
_REST_PER_SECOND_OF_PARSING = 10
_QUICK_PARSE_SECONDS = 0.1
_CUT_SHORT = "the file is cut short here"


@dataclass(frozen=True)
class ReadingOptions:
    chosen: Mapping[str, str]
    encoding: str | None
    order: DateOrder | None


def is_still(path: Path) -> bool:
    return time() - path.stat().st_mtime > _STILL_SECONDS


def _has_bytes_after(file: IO[bytes], position: int) -> bool:
    file.seek(position)
    return bool(file.read(1))


class GrowingFile:
    """What is remembered of a file between polls. `mark` is what the store keeps."""

    def __init__(self, path: Path, mark: Mark, options: ReadingOptions) -> None:
        self.path = path
        self.mark = mark
        self.has_more = False
        """Whether another poll has work to do even if the file does not change."""
        self._options = options
        self._encoding: str | None = None
        self._encoding_is_settled = False
        self._by_lines = False
        self._maker: PostMaker | None = None
        self._maker_saw_all = False
        self._rows: Iterator[Post | Rejection] | None = None
        self._held_back = False
        self._ends_in_a_cut = False
        self._quote_open_since: float | None = None
        self._parse_again_at = 0.0

    def read(self, file: IO[bytes]) -> list[Post | Rejection]:
        if not self.mark.unfinished and self.mark.end and not _has_bytes_after(file, self.mark.end):
            return []
        if not self._by_lines and self._rows is None:
            self._encoding = text_encoding(self.path, self._options.encoding)
            self._by_lines = self._is_json_lines()
        return self._new_lines(file) if self._by_lines else self._new_rows(file)

    def _is_json_lines(self) -> bool:
        if self._encoding is None or is_wide(self._encoding):
            return False
        # The ending that counts may come before a rotated copy's number.
        lines_by_name = any(ending in self.path.name.lower() for ending in JSON_LINES)
        with open_text(self.path, self._encoding) as text:
            try:
                head = text.read(HEAD_CHARACTERS).lstrip("\ufeff\0")
            except EOFError:
                return lines_by_name  # A rotated copy is still being compressed.
        return is_json_lines(head, JSON_LINES[0] if lines_by_name else suffix_of(self.path.name))

    def _new_lines(self, file: IO[bytes]) -> list[Post | Rejection]:
        start = self.mark
        end, line = start.end, start.records
        records: list[Record] = []
        self.has_more = False
        self._ends_in_a_cut = False
        for end, found in self._whole_lines(file, start.end, line):
            records += found
            line += 1
            if len(records) >= POSTS_PER_POLL or end - start.end > _BYTES_PER_POLL:
                self.has_more = True
                break
        if self._maker is None:
            self._maker = self._new_maker()
            self._maker_saw_all = start.end == 0
        posts = self._maker.more_posts(records)
        if self._maker.made_ids and not self._maker_saw_all:
            # A post with no id is numbered among its equals, so the lines before it count too.
            self._maker = self._new_maker()
            self._maker_saw_all = True
            for _, earlier in islice(self._whole_lines(file, 0, 0), start.records):
                self._maker.more_posts(earlier)
            posts = self._maker.more_posts(records)
        self.mark = Mark.at(file, end, line, start)
        if self._ends_in_a_cut and is_still(self.path):
            # The mark stays before the cut, in case the rest of the line comes after all.
            posts.append(Rejection(f"{self.path}:{line + 1}", _CUT_SHORT))
        elif self._ends_in_a_cut:
            self.has_more = True
        return posts

    def _new_maker(self) -> PostMaker:
        name, chosen = str(self.path), self._options.chosen
        rows = RowReader(
            name,
            chosen,
            owner=owner_of(self.path),
            order=self._options.order,
            rescan=lambda: read_records(self.path, name, self._encoding, chosen),
        )
        return PostMaker(rows)

    def _whole_lines(
        self, file: IO[bytes], start: int, line: int
    ) -> Iterator[tuple[int, list[Record]]]:
        """Where each line ends, and its records. A last line counts once its JSON is complete."""
        file.seek(start)
        try:
            while raw := file.readline(LONGEST_LINE):
                if not raw.strip(b"\0"):
                    continue
                line += 1
                rest = raw
                while len(rest) == LONGEST_LINE and not rest.endswith(b"\n"):
                    rest = file.readline(LONGEST_LINE)
                records = self._records(line, raw, is_whole=rest.endswith(b"\n"))
                is_complete = records and all(type(record) is dict for _, record in records)
                if not rest.endswith(b"\n") and not is_complete:
                    self._ends_in_a_cut = bool(records)
                    return
                if rest is not raw:
                    reason = f"the line is longer than the limit of {LONGEST_LINE:,} bytes"
                    records = [(line, Fault(reason))]
                yield file.tell(), records
        except EOFError:
            self._ends_in_a_cut = True

    def _records(self, line: int, raw: bytes, *, is_whole: bool) -> list[Record]:
        if not self._encoding_is_settled and is_whole and not raw.isascii():
            # Until now the file may have been all ASCII, which shows no encoding.
            self._encoding = text_encoding(self.path, self._options.encoding)
            self._encoding_is_settled = True
        encoding = self._encoding or "utf-8"
        return line_records(line, decode_line(raw, encoding).lstrip("\ufeff"), encoding)

    def _new_rows(self, file: IO[bytes]) -> list[Post | Rejection]:
        """Any other kind of file is parsed from its start, as by `ingest`, past the rows taken."""
        self.has_more = True
        if self._rows is None:
            if monotonic() < self._parse_again_at:
                return []
            self._open_rows(file)
        assert self._rows is not None
        taken = list(islice(self._rows, POSTS_PER_POLL))
        if len(taken) < POSTS_PER_POLL:
            self._rows = None
        self.has_more = (
            self._rows is not None or self._held_back or file.seek(0, SEEK_END) > self.mark.end
        )
        self.mark = self.mark._replace(
            records=self.mark.records + len(taken), unfinished=self.has_more
        )
        return taken

    def _open_rows(self, file: IO[bytes]) -> None:
        started = monotonic()
        size = file.seek(0, SEEK_END)
        options = self._options
        rows = read_file(
            self.path,
            str(self.path),
            chosen=options.chosen,
            order=options.order,
            encoding=self._encoding,
        )
        self._held_back = False
        if not is_still(self.path):
            rows = self._but_doubtful_ones(rows, file)
        rows = islice(rows, self.mark.records, None)
        first = list(islice(rows, 1))
        self._rows = chain(first, rows)
        self.mark = Mark.at(file, size, self.mark.records, self.mark)
        if (spent := monotonic() - started) > _QUICK_PARSE_SECONDS:
            self._parse_again_at = monotonic() + spent * _REST_PER_SECOND_OF_PARSING

    def _but_doubtful_ones(
        self, rows: Iterator[Post | Rejection], file: IO[bytes]
    ) -> Iterator[Post | Rejection]:
        """Hold back the last row if it may be half written, and all new ones in an open quote."""
        if not self._ends_inside_quotes(file):
            self._quote_open_since = None
        else:
            self._quote_open_since = self._quote_open_since or monotonic()
            # A quote that stays open is a stray one, and must not hold a busy file for ever.
            if monotonic() - self._quote_open_since < _STILL_SECONDS:
                self._held_back = True
                return iter(())
        return self._but_a_doubtful_last(rows, self._ends_a_row(file))

    def _ends_inside_quotes(self, file: IO[bytes]) -> bool:
        if self._encoding is None or suffix_of(self.path.name) not in TABLES:
            return False
        file.seek(0)
        quotes = sum(block.count(b'"') for block in iter(partial(file.read, 1 << 20), b""))
        return quotes % 2 == 1

    def _ends_a_row(self, file: IO[bytes]) -> bool:
        if self._encoding is None:
            return True
        size = file.seek(0, SEEK_END)
        file.seek(max(size - 2, 0))
        ending = file.read().rstrip(b"\0")
        if suffix_of(self.path.name) in (".json", ".js") and ending.endswith((b"]", b"}")):
            return True
        return ending.endswith((b"\n", b"\r"))

    def _but_a_doubtful_last(
        self, rows: Iterator[Post | Rejection], ends_a_row: bool
    ) -> Iterator[Post | Rejection]:
        size = self.path.stat().st_size
        last = next(rows, None)
        for row in rows:
            assert last is not None
            yield last
            last = row
        has_grown = self.path.stat().st_size != size
        if last is None:
            return
        if ends_a_row and not has_grown:
            yield last
        else:
            self._held_back = True
