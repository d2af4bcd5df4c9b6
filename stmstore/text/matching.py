"""Find words and phrases in text, wherever a segmenter would cut it.

Letter case, width and traditional characters make no difference. In a script with spaces a word
must be whole, so art is not found in party.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from .cleaning import HAN, MARKS, normalise

# Chinese, Thai, Japanese and Korean, in which a word may start anywhere.
_UNSPACED = f"{HAN}\u0e00-\u0e7f\u3040-\u30ff\uac00-\ud7af"
_LETTER = rf"(?:(?![{_UNSPACED}])(?:[^\W\d_]|[{MARKS}]))"
_COMMON_HAN = range(0x4E00, 0xA000)


@cache
def _spellings() -> dict[str, str]:
    """For each Chinese character that has several forms, all of them."""
    characters = list(map(chr, _COMMON_HAN))
    simplified = dict(zip(characters, normalise([" ".join(characters)])[0].split(), strict=True))
    forms: defaultdict[str, str] = defaultdict(str)
    for character, simple in simplified.items():
        # A simplified form may have a simpler one.
        forms[simplified.get(simple, simple)] += character
    return {character: group for group in forms.values() if len(group) > 1 for character in group}


def _one_width(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _pattern_of(phrases: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(_expression, phrases)) or "(?!)", re.IGNORECASE)


def _expression(phrase: str) -> str:
    characters = " ".join(_one_width(phrase).split())
    parts = [
        r"\s+" if each == " " else f"[{re.escape(_spellings().get(each, each))}]"
        for each in characters
    ]
    for kind in (_LETTER, r"\d"):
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
        is_wanted, is_excluded = _pattern_of(self.words).search, _pattern_of(self.excluded).search
        pairs = zip(seqs, map(_one_width, texts), strict=True)
        return [seq for seq, text in pairs if is_wanted(text) and not is_excluded(text)]
