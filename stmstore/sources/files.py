"""Follow a growing file with its rotated copies, or a folder of files."""

import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from ..inputs.file_names import SUFFIXES
from ..inputs.posts import Post, Rejection
from ..inputs.readers import check_date_order, visible_files
from ..inputs.readers.files import codec_named, open_bytes
from ..inputs.times import DateOrder
from .growing import GrowingFile, ReadingOptions, is_still
from .marks import Mark
from .options import POSTS_PER_POLL, chosen_columns

_AFTER_THE_ENDING = r"(?:[._-](?:[\d._T-]+|old|bak))?(?:\.gz)?"
_BEFORE_THE_ENDING = r"\.[\d._T-]+|[_-]\d{4}[\d._T-]{2,}"
_ENDINGS = "|".join(map(re.escape, SUFFIXES))
_IN_A_FOLDER = re.compile(rf".*(?:{_ENDINGS}){_AFTER_THE_ENDING}", re.IGNORECASE)
# Up to this size, all that was read of a file is checked whenever it grows.
_ALWAYS_CHECKED_BYTES = 8 << 20

Stamp = tuple[int, int, int]


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino


class JsonLinesSource:
    """Follows a file with its rotated copies, or a folder, and reads each file as `ingest` would.

    A file is known by its content, so renaming it within its folder or truncating it loses nothing.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        encoding: str | None = None,
        date_order: DateOrder | None = None,
        **columns: str | None,
    ) -> None:
        check_date_order(date_order)
        self._path = Path(path).expanduser().absolute()
        self.name = str(self._path)
        self._options = ReadingOptions(
            chosen_columns(columns), encoding and codec_named(encoding), date_order
        )
        self._files: dict[Path, GrowingFile] = {}
        self._stamps: dict[Path, Stamp] = {}
        self._strangers: dict[Path, Stamp] = {}
        """Other files of the folder, in which a lost mark has been looked for in vain."""

    def __call__(self, cursor: Any) -> tuple[list[Post | Rejection], Any]:
        known = sorted(
            (Mark(*mark) for mark in cursor or ()), key=lambda mark: mark[:2], reverse=True
        )
        posts: list[Post | Rejection] = []
        found: set[Mark] = set()
        files = {}
        paths = self._paths()
        for path in paths:
            if growing := self._poll(path, known, found, posts):
                files[path] = growing
        lost = [mark for mark in known if mark not in found]
        for path in self._renamed(lost, paths):
            if growing := self._poll(path, lost, found, posts):
                files[path] = growing
        self._files = files
        self._stamps = {path: stamp for path, stamp in self._stamps.items() if path in files}
        # A file may be between two names just now, so marks outlive their files for a while.
        marks = [growing.mark for growing in files.values()]
        marks += [mark for mark in known if mark not in found and not posts]
        return posts, sorted({mark for mark in marks if mark.end}, key=lambda mark: mark[:3])

    def _paths(self) -> list[Path]:
        """Oldest first."""
        if self._path.is_dir():
            paths = [
                path for path in visible_files(self._path) if _IN_A_FOLDER.fullmatch(path.name)
            ]
        else:
            stem, ending = re.escape(self._path.stem), re.escape(self._path.suffix)
            rotated = re.compile(rf"{stem}(?:{_BEFORE_THE_ENDING})?{ending}{_AFTER_THE_ENDING}")
            paths = [path for path in self._neighbours() if rotated.fullmatch(path.name)]
            if not paths and not self._files:
                raise InputError(f"there is no file or folder {self._path}")
        return sorted(paths, key=lambda path: (path.stat().st_mtime_ns, path))

    def _neighbours(self) -> list[Path]:
        if self._path.is_dir():
            return visible_files(self._path)
        return sorted(path for path in self._path.parent.glob("*") if path.is_file())

    def _renamed(self, lost: list[Mark], followed: Iterable[Path]) -> list[Path]:
        """The files that hold lost marks, under names that no rule foresaw."""
        renamed = []
        for path in sorted(set(self._neighbours()).difference(followed)) if lost else ():
            if path in self._files and self._files[path].mark in lost:
                renamed.append(path)
            elif not path.name.startswith("store.db") and self._strangers.get(path) != _stamp(path):
                if os.access(path, os.R_OK) and self._holds_any(path, lost):
                    renamed.append(path)
                else:
                    self._strangers[path] = _stamp(path)
        return renamed

    @staticmethod
    def _holds_any(path: Path, marks: list[Mark]) -> bool:
        with open_bytes(path) as file:
            return any(mark.fits(file, thoroughly=False) for mark in marks)

    def _poll(
        self, path: Path, known: list[Mark], found: set[Mark], posts: list[Post | Rejection]
    ) -> GrowingFile | None:
        """Add the file's new posts to `posts`, and the mark that it had to `found`."""
        stamp = _stamp(path)
        growing = self._files.get(path)
        # If the last poll was not stored, its mark is unknown and the file is read again.
        if growing and growing.mark.end and growing.mark not in known:
            growing = None
        if growing and self._stamps.get(path) == stamp and not growing.has_more:
            found.add(growing.mark)
            return growing
        try:
            with open_bytes(path) as file:
                growing = self._recognise(path, file, growing, known, stamp)
                found.add(growing.mark)
                if len(posts) >= POSTS_PER_POLL:
                    growing.has_more = True
                elif stamp[0]:
                    posts += growing.read(file)
        except (EOFError, zlib.error) as error:
            if not is_still(path):
                return growing  # It is still being compressed.
            posts.append(Rejection(str(path), f"the file is cut short or damaged ({error})"))
            growing = GrowingFile(path, growing.mark if growing else Mark(), self._options)
        except InputError as error:
            if not self._path.is_dir():
                raise
            # One such file must not stop the rest. It is tried again when it changes.
            posts.append(Rejection(str(path), str(error).removeprefix(str(path)).lstrip(": ")))
            growing = GrowingFile(path, growing.mark if growing else Mark(), self._options)
        self._stamps[path] = stamp
        return growing

    def _recognise(
        self,
        path: Path,
        file: IO[bytes],
        growing: GrowingFile | None,
        known: list[Mark],
        stamp: Stamp,
    ) -> GrowingFile:
        before = self._stamps.get(path)
        if growing and growing.mark.end and before:
            only_grew = stamp[0] > before[0] > _ALWAYS_CHECKED_BYTES
            if before == stamp or growing.mark.fits(file, thoroughly=not only_grew):
                return growing
        # Most files are as they were left, which spares trying every mark on every file.
        whole = [mark for mark in known if mark.end == stamp[0]]
        fitting = (mark for mark in [*whole, *known] if mark.fits(file, thoroughly=True))
        mark = next(fitting, Mark())
        return GrowingFile(path, mark, self._options)
