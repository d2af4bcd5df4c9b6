"""Find words and phrases in text, wherever a segmenter would cut it.

Letter case, width and traditional characters make no difference. In a script with spaces a word
must be whole, so art is not found in party.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from .cleaning import HAN, normalise

UNSPACED = f"{HAN}\u0e00-\u0e7f\u3040-\u30ff\uac00-\ud7af"
"""Chinese, Thai, Japanese and Korean, in which a word may start anywhere."""
LETTER = rf"[^\W\d_{UNSPACED}]"

_FULL_WIDTH = range(0xFF01, 0xFF5F)
_COMMON_HAN = range(0x4E00, 0xA000)


@cache
def plain_forms() -> dict[int, str]:
    """For `str.translate`: each traditional or full-width character's plain one."""
    codes = [*_FULL_WIDTH, *_COMMON_HAN]
    plain = normalise([" ".join(map(chr, codes))])[0].split()
    forms = dict(zip(codes, plain, strict=True))
    # A character's plain form may have a plainer one.
    return {code: forms.get(ord(form), form) for code, form in forms.items() if form != chr(code)}


@cache
def _spellings() -> dict[str, str]:
    others: defaultdict[str, str] = defaultdict(str)
    for code, plain in plain_forms().items():
        others[plain] += chr(code)
    return dict(others)


def fold(text: str) -> str:
    return text.translate(plain_forms()).lower()


def pattern_of(phrases: Iterable[str]) -> re.Pattern[str]:
    """It matches any of the phrases in text that has not been folded."""
    return re.compile("|".join(map(_expression, phrases)) or "(?!)", re.IGNORECASE)


def _expression(phrase: str) -> str:
    characters = " ".join(fold(phrase).split())
    parts = [
        r"\s+" if each == " " else f"[{re.escape(each + _spellings().get(each, ''))}]"
        for each in characters
    ]
    for kind in (LETTER, r"\d"):
        # After the first character, so that the search can still skip to that.
        if re.match(kind, characters[0]):
            parts[0] += f"(?<!{kind}.)"
        if re.match(kind, characters[-1]):
            parts[-1] += f"(?!{kind})"
    return "".join(parts)


class Watch(NamedTuple):
    """It matches a text that has any of its words, and none of the excluded ones."""

    id: int
    words: list[str]
    excluded: list[str]

    def matches(self, seqs: Iterable[int], texts: Iterable[str]) -> list[int]:
        is_wanted, is_excluded = pattern_of(self.words).search, pattern_of(self.excluded).search
        pairs = zip(seqs, texts, strict=True)
        return [seq for seq, text in pairs if is_wanted(text) and not is_excluded(text)]
