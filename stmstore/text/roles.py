"""What part each token may play: a keyword, part of a phrase, or neither."""

import re
from itertools import repeat
from zlib import crc32

import numpy as np

from ..arrays.bags import Array
from .cleaning import HAN
from .guessed_words import SURNAMES
from .phrases import BREAK, CHARACTER, CONTENT, JOINER, NOUN, SURNAME, TRAIT_BITS, WEAK
from .stop_words import STOP_WORDS
from .tokens import Tokeniser

LONGEST_KEYWORD = 40
"""Longer ones are hashes, codes or run-on text."""

IS_HAN = re.compile(f"[{HAN}]")

# About the vocabulary of a full window.
_REMEMBERED_TOKENS = 200_000

# Particles, conjunctions, prepositions, pronouns, adverbs, interjections and sounds.
_FUNCTION_TAGS = "ucprdeyo"
# Numerals, measure words, directions and bound morphemes: often parts of names.
_WEAK_TAGS = "mqfxhk"
# Nouns, places, abbreviations, and verbs that serve as nouns.
_NOUN_TAGS = ("n", "s", "j", "vn")
_NEVER_IN_PHRASES = frozenset("的了是我你他她吗呢吧啊哈很首句条篇件个份")
_NUMERALS = frozenset("零一二两三四五六七八九十百千万亿几半多数余第这那")
_MISTAGGED_NOUNS = frozenset(
    "初中 本科 美元 英镑 中方 美方 南方 北方 两岸 五一 五四 六一 八一 零部件 零件 卡路里 面部 背部 "
    "二胎 三胎 二手 一线 二线 三线 二次元 两会 四级 六级 四六级 "
    "大二 大三 大四 三维 第三方 多头 多元".split()
)
# Laughter, pictures' numbers and amounts. One digit and a letter is mostly a term: 5g, 4k, 3d.
_NOISE = re.compile(
    r"(.)\1{2,}.?|(?:ha|he|hi){2,}h?|p\d|\d[hmpwx]|\d[\d._-]+[a-z]?|\d[\d._-]*(?:st|nd|rd|th|[ap]m)"
)
# A model's number may end a phrase, as in iphone 11.
_SHORT_NUMBER = re.compile(r"\d{1,3}")


def _is_idle(word: str, tag: str) -> bool:
    """The dictionary calls many nouns adverbs (相机) or numerals (少年), so those tags pass."""
    if word in _MISTAGGED_NOUNS or tag == "d":
        return False
    if tag == "m":
        return not _NUMERALS.isdisjoint(word)
    return tag in _FUNCTION_TAGS or tag in _WEAK_TAGS or (len(word) > 2 and len(set(word)) == 1)


class TokenRoles:
    def __init__(
        self, tokeniser: Tokeniser, own_stop_words: frozenset[str], user_words: frozenset[str]
    ) -> None:
        self.stop_words = (STOP_WORDS - user_words) | own_stop_words
        self._tokeniser = tokeniser
        self._own_stop_words = own_stop_words
        self._user_words = user_words
        self._known: dict[str, int] = {}

    def traits_of(self, tokens: list[str]) -> Array:
        """Each token's hash, shape and role, packed in one integer."""
        if len(self._known) > _REMEMBERED_TOKENS:
            self._known = {}
        known = self._known
        traits = np.fromiter(map(known.get, tokens, repeat(-1)), np.int64, len(tokens))
        new = (traits < 0).nonzero()[0].tolist()
        traits[new] = [self._describe(tokens[index], known) for index in new]
        return traits

    def _describe(self, token: str, known: dict[str, int]) -> int:
        tag = self._tag(token) if IS_HAN.match(token) else None
        traits = crc32(token.encode()) << TRAIT_BITS | self._role(token, tag)
        if tag is None or tag.startswith(_NOUN_TAGS) or token in _MISTAGGED_NOUNS:
            traits |= NOUN
        if tag and len(token) == 1 and token not in self._user_words:
            traits |= (CHARACTER | SURNAME) if token in SURNAMES else CHARACTER
        known[token] = traits
        return traits

    def _role(self, token: str, full_tag: str | None) -> int:
        """A token that is not Chinese has no tag."""
        if token in self._own_stop_words:
            return BREAK
        if token in self._user_words:
            return CONTENT
        if (token in self.stop_words and len(token) > 1) or token in _NEVER_IN_PHRASES:
            return BREAK
        if full_tag is None:
            if _SHORT_NUMBER.fullmatch(token):
                return WEAK
            wordlike = 1 < len(token) <= LONGEST_KEYWORD and token[0].isalnum()
            return CONTENT if wordlike and not _NOISE.fullmatch(token) else BREAK
        tag = full_tag[0]
        if len(token) > 1:
            if not _is_idle(token, tag):
                return CONTENT
            return WEAK if tag == "m" else BREAK
        if tag in _FUNCTION_TAGS or token in self.stop_words:
            return JOINER
        return WEAK if tag in _WEAK_TAGS else CONTENT

    def _tag(self, word: str) -> str:
        return self._tokeniser.segmenter.tag(word) or "n"

    def paper_tag(self, token: str) -> str:
        """The part of speech for the paper's keywords. "w" is a foreign word, and "x" no word."""
        if token in self.stop_words:
            return "x"
        if IS_HAN.match(token) and token not in self._user_words:
            return self._tag(token)[0]
        return "w" if self._role(token, None) == CONTENT else "x"
