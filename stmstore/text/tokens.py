"""Split cleaned posts into tokens: Chinese by a segmenter, other scripts at word boundaries."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import numpy as np

from ..arrays.bags import Bags, Terms, number_terms
from .cleaning import HAN, MARKS
from .segmenters import Segmenter, load_segmenter

END_OF_POST = "\x01"
_SET_ASIDE = "\x02"

# Japanese has no spaces, but it writes grammar in hiragana, so that parts its other words.
_LETTER = rf"[^\W_{HAN}\u3041-\u309f]"
# The ends of C++, C# and F#.
_SIGNS = r"\+\+|#(?<=[cf]#)(?<![a-z0-9#][cf]#)"
_WORD = rf"{_LETTER}+(?:[{MARKS}]+{_LETTER}*|['_]{_LETTER}+|[-.]\d{_LETTER}*|{_SIGNS})*"
_ASCII_WORD = rf"[a-z0-9]+(?:['_][a-z0-9]+|[-.]\d[a-z0-9]*|{_SIGNS})*"
# Kept as tokens, so that no phrase spans them.
_PAUSE = f"[.,:;!?#&()|/{END_OF_POST}]"
_ALL_HAN = re.compile(f"[{HAN}]+")
_ASCII, _FOREIGN, _CHINESE = range(3)


def _script_of(text: str) -> int:
    return _CHINESE if _ALL_HAN.search(text) else _FOREIGN


def _phrase_pattern(phrases: Iterable[str]) -> str:
    """Match any phrase, longest first, and never inside a longer Latin word."""
    branches = []
    for first, group in groupby(sorted(phrases), key=lambda phrase: phrase[0]):
        rests = "|".join(
            re.escape(phrase[1:]) + (f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else "")
            for phrase in sorted(group, key=len, reverse=True)
        )
        branches.append(f"{re.escape(first)}(?:{rests})")
    return "|".join(branches)


class Tokeniser:
    def __init__(self, segmenter: str, user_words: Iterable[str]) -> None:
        words = sorted(user_words)
        self._segmenter = (segmenter, tuple(filter(_ALL_HAN.fullmatch, words)))
        self._loaded: Segmenter | None = None
        phrases = [w for w in words if not (_ALL_HAN.fullmatch(w) or re.fullmatch(_WORD, w))]
        own = f"{_phrase_pattern(phrases)}|" if phrases else ""
        self._words = re.compile(f"({own}{_WORD})")
        self._foreign_tokens = re.compile(f"{own}{_WORD}|{_PAUSE}")
        self._ascii_tokens = re.compile(f"{own}{_ASCII_WORD}|{_PAUSE}")

    @property
    def segmenter(self) -> Segmenter:
        """Loaded on first use, so a stream with no Chinese never pays for it."""
        if self._loaded is None:
            self._loaded = load_segmenter(*self._segmenter)
        return self._loaded

    def split(self, texts: Sequence[str]) -> Bags:
        """All posts go through as one string of each kind, which spares a list for each."""
        kinds = [_ASCII if text.isascii() else _script_of(text) for text in texts]
        tokens: list[str] = []
        splitters: dict[int, Callable[[str], list[str]]] = {
            _ASCII: self._ascii_tokens.findall,
            _FOREIGN: self._foreign_tokens.findall,
            _CHINESE: self._segment,
        }
        for kind, split in splitters.items():
            if kind in kinds:
                chosen = [
                    text for text, its_kind in zip(texts, kinds, strict=True) if its_kind == kind
                ]
                tokens += split((END_OF_POST.join(chosen) + END_OF_POST).replace("'s ", " "))
        terms, ids = number_terms(tokens)
        is_end = ids == (terms.index(END_OF_POST) if terms else 0)
        starts = np.zeros(len(texts) + 1, np.int64)
        starts[1:] = is_end.nonzero()[0] + 1
        # Each post keeps its end mark, which is a pause like any other.
        bags = Bags(Terms(terms), ids, starts)
        return (
            bags if len(set(kinds)) < 2 else bags.take(np.argsort(kinds, kind="stable").argsort())
        )

    def _segment(self, text: str) -> list[str]:
        """One call for all posts: each call gives up the GIL, which a busy host returns slowly."""
        pieces = self._words.split(text)
        # A lone space between two foreign words is no pause, so that they can make a phrase.
        tokens = self.segmenter.cut(
            _SET_ASIDE.join(["" if piece == " " else piece for piece in pieces[::2]])
        )
        position = -1
        for word in pieces[1::2]:
            position = tokens.index(_SET_ASIDE, position + 1)
            tokens[position] = word
        return tokens
