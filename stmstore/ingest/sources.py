"""What the loop polls: growing JSON Lines files, a SQL table, or any function."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any

from sqlalchemy import Engine, Integer, MetaData, Table, create_engine, select

from ..errors import InputError, SettingsError
from ..posts import Post, Rejection
from ..readers.files import LONGEST_LINE, encoding_of, open_bytes
from ..readers.json_files import line_records
from ..readers.records import Fault, PostMaker, Record

_POSTS_PER_POLL = 20_000
_BYTES_PER_POLL = 16 << 20
_FINGERPRINT_BYTES = 512
_ROTATED = r"(?:[._-][\d._T-]+)?(?:\.gz)?"
_IN_A_FOLDER = re.compile(rf"[^.].*\.(?:jsonl|ndjson|json){_ROTATED}", re.IGNORECASE)
_GAPS_WATCHED = 1000

Polled = tuple[list[Post | Rejection], Any]
Mark = tuple[int, int, str]
"""How far a file has been read: bytes, lines, and a fingerprint of what came before."""


def resolve_source(source: Any, name: str | None) -> tuple[Callable[[Any], Any] | None, str]:
    """The function to poll, and the name that its cursor is kept under."""
    if isinstance(source, str | os.PathLike):
        source = JsonLinesSource(source)
    if source is not None and not callable(source):
        raise SettingsError("a source is a path, or a function from a cursor to (posts, next cursor)")
    function = getattr(source, "func", source)
    own = getattr(source, "name", None) or getattr(function, "__name__", type(function).__name__)
    return source, name or ("submitted posts" if source is None else str(own))


def _chosen(columns: dict[str, str | None]) -> dict[str, str]:
    fields = {f"{field}_column": field for field in ("text", "id", "user", "user_name", "time")}
    fields["reply_to_column"] = "reply_to_user"
    if unknown := columns.keys() - fields.keys():
        raise SettingsError(f"there is no option {unknown.pop()!r}; the columns are {', '.join(fields)}")
    return {fields[option]: column for option, column in columns.items() if column}


class JsonLinesSource:
    """Follows a file with its rotated copies, or a folder of files.

    A file is known by its content and not its name, so renaming or truncating it loses nothing.
    """

    def __init__(self, path: str | os.PathLike[str], *, encoding: str | None = None, **columns: str | None) -> None:
        self._path = Path(path).expanduser().absolute()
        self.name = str(self._path)
        self._encoding, self._chosen = encoding, _chosen(columns)
        self._unchanged: dict[Path, tuple[Any, Mark]] = {}
        self._makers: dict[Mark, PostMaker] = {}

    def _files(self) -> list[Path]:
        if self._path.is_dir():
            found = [file for file in self._path.rglob("*") if _IN_A_FOLDER.fullmatch(file.name)]
        else:
            stem, suffix = re.escape(self._path.stem), re.escape(self._path.suffix)
            kin = re.compile(rf"{stem}(?:{suffix}{_ROTATED}|\.[\d._T-]+{suffix})")
            found = [file for file in self._path.parent.glob("*") if kin.fullmatch(file.name)]
            if not found:
                raise InputError(f"there is no file or folder {self._path}")
        return sorted(filter(Path.is_file, found), key=lambda file: (file.stat().st_mtime_ns, file))

    def __call__(self, cursor: Any) -> Polled:
        known: list[Mark] = sorted(map(tuple, cursor or ()), reverse=True)
        posts: list[Post | Rejection] = []
        marks: set[Mark] = set()
        for path in self._files():
            status = path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
            before, mark = self._unchanged.get(path, (None, None))
            if mark is None or before != stamp or mark not in known:
                with open_bytes(path) as file:
                    mark = next((m for m in known if _fingerprint(file, m[0]) == m[2]), (0, 0, ""))
                    if len(posts) < _POSTS_PER_POLL:
                        mark, at_end = self._read(path, file, mark, posts)
                        self._unchanged[path] = (stamp if at_end else None, mark)
            marks.add(mark)
        self._makers = {mark: maker for mark, maker in self._makers.items() if mark in marks}
        # A file may be between two names just now, so marks outlive their files for a while.
        absent = [mark for mark in known if mark not in marks and not posts]
        return posts, sorted(mark for mark in [*marks, *absent] if mark[0])

    def _read(self, path: Path, file: IO[bytes], mark: Mark, posts: list[Post | Rejection]) -> tuple[Mark, bool]:
        encoding = codecs.lookup(self._encoding or encoding_of(path)).name
        if encoding.startswith(("utf-16", "utf-32")):
            raise InputError(f"{path} is in {encoding}, which cannot be followed; use ingest, or save it as UTF-8")
        (start, line, _), maker = mark, self._makers.pop(mark, None)
        fresh = partial(PostMaker, str(path), self._chosen)
        resumed, maker = maker is None and start > 0, maker or fresh()
        maker.found_text = True
        file.seek(start)
        records: list[Record] = []
        end, at_end = start, True
        for end, found in _whole_lines(file, line, encoding):
            records += found
            line += 1
            if len(records) >= _POSTS_PER_POLL or end - start > _BYTES_PER_POLL:
                at_end = False
                break
        made = [maker.post(*record) for record in records]
        if resumed and maker.made_ids:
            # A post with no id is numbered among its equals, so the lines before it count too.
            maker, earlier = fresh(), 0
            maker.found_text = True
            file.seek(0)
            for earlier, found in _whole_lines(file, 0, encoding):
                for record in found if earlier <= start else ():
                    maker.post(*record)
                if earlier >= start:
                    break
            made, resumed = [maker.post(*record) for record in records], False
        posts += made
        mark = (end, line, _fingerprint(file, end))
        if not resumed:
            self._makers[mark] = maker
        return mark, at_end


def _whole_lines(file: IO[bytes], line: int, encoding: str) -> Iterator[tuple[int, list[Record]]]:
    """Where each line ends, and its records. A last line counts once its JSON is complete."""
    try:
        while raw := file.readline(LONGEST_LINE):
            line, rest = line + 1, raw
            while len(rest) == LONGEST_LINE and not rest.endswith(b"\n"):
                rest = file.readline(LONGEST_LINE)
            records = line_records(line, raw.decode(encoding, "surrogateescape").lstrip("\ufeff"), encoding)
            if not rest.endswith(b"\n") and not (records and all(type(record) is dict for _, record in records)):
                return
            too_long = Fault(f"the line is longer than the limit of {LONGEST_LINE:,} bytes")
            yield file.tell(), records if rest is raw else [(line, too_long)]
    except EOFError:
        return  # A rotated copy is still being compressed.


def _fingerprint(file: IO[bytes], end: int) -> str:
    digest = blake2b(digest_size=12)
    try:
        for start in (0, max(end - _FINGERPRINT_BYTES, 0)):
            file.seek(start)
            digest.update(file.read(min(end, _FINGERPRINT_BYTES)))
    except EOFError:
        return ""
    return digest.hexdigest()


class SqlSource:
    """Follows a table by a growing whole-number column, its primary key unless `key` names another.

    Transactions can commit out of order, so keys that were skipped are looked for again.
    """

    def __init__(
        self,
        database: Engine | str,
        table: str,
        *,
        key: str | None = None,
        schema: str | None = None,
        **columns: str | None,
    ) -> None:
        self._engine = create_engine(database) if isinstance(database, str) else database
        self._table_name, self._schema, self._key, self._chosen = (table, schema, key, _chosen(columns))
        self._table: Table | None = None
        url = self._engine.url
        self.name = f"table {'.'.join(filter(None, (url.host, url.database, schema, table)))}"

    def __call__(self, cursor: Any) -> Polled:
        if self._table is None:
            self._table = Table(self._table_name, MetaData(), schema=self._schema, autoload_with=self._engine)
        keys = [c for c in self._table.columns if (c.name == self._key if self._key else c.primary_key)]
        if len(keys) != 1 or not isinstance(keys[0].type, Integer):
            raise InputError(f"{self.name} needs one growing whole-number column; name it with key=")
        key, last, gaps = keys[0], (cursor or {}).get("last"), set((cursor or {}).get("gaps", ()))
        new = key.is_not(None) if last is None else key > last
        with self._engine.connect() as connection:
            late = connection.execute(select(self._table).where(key.in_(gaps))).mappings().all() if gaps else []
            rows = [
                *late,
                *connection.execute(select(self._table).where(new).order_by(key).limit(_POSTS_PER_POLL)).mappings(),
            ]
        if not rows:
            return [], cursor
        read = {row[key.name] for row in rows}
        newest = max(read if last is None else {*read, last})
        skipped = range(max(newest - _GAPS_WATCHED, min(read) if last is None else last + 1), newest)
        gaps = {gap for gap in gaps.union(skipped) - read if gap >= newest - _GAPS_WATCHED}
        maker = PostMaker(self.name, self._chosen, default_id=lambda position: f"{self._table_name}-{position}")
        posts = list(maker.posts((row[key.name], dict(row)) for row in rows))
        return posts, {"last": newest, "gaps": sorted(gaps)}
