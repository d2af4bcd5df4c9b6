"""How far a followed file has been read. A mark knows its file by content, and not by name."""

import zlib
from hashlib import blake2b
from typing import IO, NamedTuple

_FINGERPRINT_BYTES = 512
_BLOCK = 1 << 20


class Mark(NamedTuple):
    end: int = 0
    """The bytes that have been read."""
    records: int = 0
    """The lines among them or, in a file that is not JSON Lines, the rows that have been taken."""
    fingerprint: str = ""
    """Of the first and last of those bytes, so that it is quick to test."""
    checksum: int | None = None
    """Of them all. Version 0.1.0 kept none."""
    unfinished: bool = False
    """Whether those bytes hold more rows than have been taken."""

    @classmethod
    def at(cls, file: IO[bytes], end: int, records: int, before: Mark) -> Mark:
        start = 0 if before.checksum is None else before.end
        total = checksum(file, start, end, before.checksum or 0)
        return cls(end, records, fingerprint(file, end), total)

    def fits(self, file: IO[bytes], *, thoroughly: bool) -> bool:
        try:
            if fingerprint(file, self.end) != self.fingerprint:
                return False
            return not thoroughly or self.checksum in (None, checksum(file, 0, self.end))
        except EOFError, zlib.error:
            return False


def fingerprint(file: IO[bytes], end: int) -> str:
    digest = blake2b(digest_size=12)
    for start in (0, max(end - _FINGERPRINT_BYTES, 0)):
        file.seek(start)
        digest.update(file.read(min(end, _FINGERPRINT_BYTES)))
    return digest.hexdigest()


def checksum(file: IO[bytes], start: int, end: int, so_far: int = 0) -> int:
    file.seek(start)
    for position in range(start, end, _BLOCK):
        so_far = zlib.crc32(file.read(min(_BLOCK, end - position)), so_far)
    return so_far
