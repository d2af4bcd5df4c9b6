"""Choose each post's keywords."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..arrays.bags import Array, Bags, Terms, number_terms
from ..arrays.compiled import helper, kernel
from . import paper
from .cleaning import HAN, HASHTAG_EDGE, Cleaned, clean, normalise
from .phrases import (
    BREAK,
    CHARACTER,
    CONTENT,
    JOINER,
    ROLE,
    TRAIT_BITS,
    WEAK,
    PhraseBook,
    PhraseConfig,
)
from .stop_words import STOP_WORDS
from .tokens import Tokeniser

WORD, FRAGMENT, PHRASE, HASHTAG = 0, 1, 2, 3
"""How a keyword came to be. A fragment is part of a phrase or hashtag in the same post."""

MOST_KEYWORDS = 200
"""Of a post. Short posts have far fewer, and the model takes at most 256."""

# Longer ones are hashes, codes or run-on text.
_LONGEST_KEYWORD = 40
# About the vocabulary of a full window.
_REMEMBERED_TOKENS = 200_000

# Particles, conjunctions, prepositions, pronouns, adverbs, interjections and sounds.
_FUNCTION_TAGS = "ucprdeyo"
# Numerals, measure words, directions and bound morphemes: often parts of names.
_WEAK_TAGS = "mqfxhk"
_NEVER_IN_PHRASES = frozenset("的了是我你他她吗呢吧啊哈很首句条篇件个份")
_NUMERALS = frozenset("零一二两三四五六七八九十百千万亿几半多数余第这那")
_MISTAGGED_NOUNS = frozenset(
    "初中 本科 美元 英镑 中方 美方 南方 北方 两岸 五一 五四 六一 八一 零部件 零件 卡路里 面部 背部 "
    "二胎 三胎 二手 一线 二线 三线 二次元 两会 四级 六级 四六级 "
    "大二 大三 大四 三维 第三方 多头 多元".split()
)
_IS_HAN = re.compile(f"[{HAN}]")
# Laughter, numbers, pictures' numbers, and the hiragana left between a Japanese post's Han
# characters.
_NOISE = re.compile(
    r"\w*[\u3041-\u309f]\w*|(.)\1{2,}.?|(?:ha|he|hi){2,}h?|p\d|\d[\d._-]*(?:st|nd|rd|th|[ap]m|[a-z])?"
)
_EDGE_TRAITS = crc32(HASHTAG_EDGE.encode()) << TRAIT_BITS | BREAK


def _is_idle(word: str, tag: str) -> bool:
    """The dictionary calls many nouns adverbs (相机) or numerals (少年), so those tags pass."""
    if word in _MISTAGGED_NOUNS or tag == "d":
        return False
    if tag == "m":
        return not _NUMERALS.isdisjoint(word)
    return tag in _FUNCTION_TAGS or tag in _WEAK_TAGS or (len(word) > 2 and len(set(word)) == 1)


class Keywords(NamedTuple):
    bags: Bags
    kinds: Array
    """For each entry of `bags.ids`: WORD, FRAGMENT, PHRASE or HASHTAG."""

    @classmethod
    def join(cls, parts: Sequence["Keywords"]) -> "Keywords":
        return cls(
            Bags.join([part.bags for part in parts]), np.concatenate([part.kinds for part in parts])
        )

    def seen_by_models(self) -> Array:
        """A phrase beside its own words would count the same evidence twice."""
        marks: Array = self.kinds != PHRASE
        return marks

    def for_models(self) -> Bags:
        return self.bags.where(self.seen_by_models())


class Extracted(NamedTuple):
    keywords: Keywords
    cleaned: Cleaned


class _Tokens(NamedTuple):
    starts: Array
    """(posts + 1,)"""
    term: Array
    """(tokens,)"""
    traits: Array
    """(tokens,)"""
    phrase_length: Array
    """(tokens,): of the phrase that starts at the token, or 0."""
    phrase_term: Array
    """(phrases,): in the order that they come, or -1 for a stop word."""


class _ReadyMade(NamedTuple):
    """The keywords that posts have before their tokens are looked at."""

    starts: Array
    """(posts + 1,)"""
    term: Array
    """(keywords,)"""
    kind: Array
    """(posts,)"""


class _Chosen(NamedTuple):
    starts: Array
    """(posts + 1,)"""
    term: Array
    """(room for every candidate,)"""
    kind: Array
    """The same."""
    last_post: Array
    """(terms,): the last post that each term was chosen for."""


class Extractor:
    def __init__(
        self,
        *,
        mode: str = "content",
        segmenter: str = "rjieba",
        stop_words: Iterable[str] = (),
        user_words: Iterable[str] = (),
        slang: Mapping[str, str] | None = None,
        keep_mentions: bool = False,
        min_keywords: int = 1,
    ) -> None:
        self.phrases = PhraseBook(PhraseConfig())
        self._mode = mode
        self._keep_mentions = keep_mentions
        self._min_keywords = min_keywords
        self._own_stop_words = frozenset(normalise(list(stop_words)))
        self._user_words = frozenset(filter(None, normalise(list(user_words))))
        self._stop_words = (STOP_WORDS - self._user_words) | self._own_stop_words
        short_forms = normalise(list(slang or {}))
        self._tokeniser = Tokeniser(segmenter, self._user_words.union(filter(None, short_forms)))
        meanings = self._tokeniser.split(normalise(list((slang or {}).values()))).lists()
        self._slang = {
            short: words[:-1] for short, words in zip(short_forms, meanings, strict=True)
        }
        self._traits: dict[str, int] = {}

    def extract(
        self,
        texts: Sequence[str],
        *,
        learn: bool = False,
        hashtags: Mapping[int, Sequence[str]] | None = None,
        tokens: Mapping[int, Sequence[str]] | None = None,
    ) -> Extracted:
        """`hashtags` and `tokens` hold what the caller already knows, by the post's position."""
        cleaned = clean(texts, keep_mentions=self._keep_mentions)
        for index, supplied in (hashtags or {}).items():
            known = [*cleaned.hashtags[index], *normalise([tag.strip("#") for tag in supplied])]
            cleaned.hashtags[index] = tuple(dict.fromkeys(filter(None, known)))
        tokens = tokens or {}
        split = self._tokeniser.split(
            ["" if i in tokens else text for i, text in enumerate(cleaned.texts)]
        )
        if self._slang:
            split = Bags.of(
                [word for t in post for word in self._slang.get(t, (t,))] for post in split.lists()
            )
        whole: list[Sequence[str]]
        if self._mode == "content":
            whole = [self._allowed(tags) if tags else () for tags in cleaned.hashtags]
        else:
            choose = paper.combined_words if self._mode == "combined" else paper.nouns_and_verbs
            whole = [
                self._allowed(choose([(t, self._paper_tag(t)) for t in post]))
                for post in split.lists()
            ]
            split = Bags.of([()] * len(texts))
        whole_kinds = np.full(len(texts), HASHTAG if self._mode == "content" else WORD, np.int8)
        for index, words in tokens.items():
            whole[index] = [w for w in words if w not in self._own_stop_words]
            whole_kinds[index] = WORD
        return Extracted(self._assemble(split, Bags.of(whole), whole_kinds, learn), cleaned)

    def _allowed(self, words: Sequence[str]) -> Sequence[str]:
        return tuple(w for w in words if w not in self._stop_words and len(w) <= _LONGEST_KEYWORD)

    def _assemble(self, tokens: Bags, whole: Bags, whole_kinds: Array, learn: bool) -> Keywords:
        """`whole` holds each post's ready-made keywords."""
        traits = self._traits_of(tokens.terms)[tokens.ids]
        if learn:
            self.phrases.learn(traits, tokens.starts)
        lengths = self.phrases.find(traits, tokens.starts)
        phrases, phrase_ids = self._spell_phrases(tokens, lengths)
        terms: list[str] = tokens.terms
        whole_ids = whole.ids
        if phrases or whole.terms:
            terms, renumbered = number_terms(tokens.terms + whole.terms + phrases)
            whole_ids = renumbered[len(tokens.terms) + whole.ids]
            renumbered = renumbered[len(tokens.terms) + len(whole.terms) :]
            renumbered[[phrase in self._stop_words for phrase in phrases]] = -1
            phrase_ids = renumbered[phrase_ids]
        room = len(traits) + len(whole_ids) + len(phrase_ids)
        chosen = _Chosen(
            starts=np.zeros_like(tokens.starts),
            term=np.empty(room, np.int32),
            kind=np.empty(room, np.int8),
            last_post=np.full(len(terms), -1, np.int32),
        )
        _choose_keywords(
            _Tokens(tokens.starts, tokens.ids, traits, lengths, phrase_ids),
            _ReadyMade(whole.starts, whole_ids, whole_kinds),
            self._min_keywords,
            chosen,
        )
        size = chosen.starts[-1]
        return Keywords(Bags(Terms(terms), chosen.term[:size], chosen.starts), chosen.kind[:size])

    def _spell_phrases(self, tokens: Bags, lengths: Array) -> tuple[list[str], Array]:
        """The distinct phrases, and which of them each phrase in the posts is."""
        found = lengths.nonzero()[0]
        if not len(found):
            return [], np.empty(0, np.int32)
        # A run of ids, as bytes, is a key that needs no tuple.
        raw = tokens.ids.tobytes()
        size = tokens.ids.itemsize
        edges = zip(
            (found * size).tolist(), ((found + lengths[found]) * size).tolist(), strict=True
        )
        runs, ids = number_terms([raw[start:end] for start, end in edges])
        phrases = []
        for run in runs:
            parts = [tokens.terms[part] for part in memoryview(run).cast("i")]
            phrases.append(("" if any(map(_IS_HAN.match, parts)) else " ").join(parts))
        return phrases, ids

    def _traits_of(self, tokens: list[str]) -> Array:
        """Each token's hash, role and shape, packed in one integer."""
        if len(self._traits) > _REMEMBERED_TOKENS:
            self._traits = {}
        known = self._traits
        traits = np.fromiter(map(known.get, tokens, repeat(-1)), np.int64, len(tokens))
        new = (traits < 0).nonzero()[0].tolist()
        traits[new] = [self._describe(tokens[index], known) for index in new]
        return traits

    def _describe(self, token: str, known: dict[str, int]) -> int:
        chinese = _IS_HAN.match(token) is not None
        shape = CHARACTER if chinese and len(token) == 1 and token not in self._user_words else 0
        known[token] = crc32(token.encode()) << TRAIT_BITS | shape | self._role(token, chinese)
        return known[token]

    def _role(self, token: str, chinese: bool) -> int:
        if token in self._own_stop_words:
            return BREAK
        if token in self._user_words:
            return CONTENT
        if (token in self._stop_words and len(token) > 1) or token in _NEVER_IN_PHRASES:
            return BREAK
        if not chinese:
            wordlike = 1 < len(token) <= _LONGEST_KEYWORD and token[0].isalnum()
            return CONTENT if wordlike and not _NOISE.fullmatch(token) else BREAK
        tag = (self._tokeniser.segmenter.tag(token) or "n")[0]
        if len(token) > 1:
            return BREAK if _is_idle(token, tag) else CONTENT
        if tag in _FUNCTION_TAGS or token in self._stop_words:
            return JOINER
        return WEAK if tag in _WEAK_TAGS else CONTENT

    def _paper_tag(self, token: str) -> str:
        if token in self._stop_words:
            return "x"
        if _IS_HAN.match(token) and token not in self._user_words:
            return (self._tokeniser.segmenter.tag(token) or "n")[0]
        return "w" if self._role(token, chinese=False) == CONTENT else "x"


@kernel
def _choose_keywords(tokens: _Tokens, ready_made: _ReadyMade, least: int, chosen: _Chosen) -> None:
    """Write each post's keywords once each: the ready-made ones, then phrases and content words."""
    size = 0
    phrase = 0
    for post in range(len(ready_made.kind)):
        for term in ready_made.term[ready_made.starts[post] : ready_made.starts[post + 1]]:
            size = _add(chosen, size, post, term, ready_made.kind[post])
        phrase_end = 0
        is_name = False
        in_hashtag = False
        for token in range(tokens.starts[post], tokens.starts[post + 1]):
            traits = tokens.traits[token]
            if traits == _EDGE_TRAITS:
                in_hashtag = not in_hashtag
            if tokens.phrase_length[token]:
                phrase_end = token + tokens.phrase_length[token]
                # Loose characters spell one word, which takes their place.
                is_name = True
                for part in range(token, phrase_end):
                    is_name = is_name and tokens.traits[part] & CHARACTER != 0
                if tokens.phrase_term[phrase] >= 0:
                    name_kind = FRAGMENT if in_hashtag else WORD
                    size = _add(
                        chosen,
                        size,
                        post,
                        tokens.phrase_term[phrase],
                        name_kind if is_name else PHRASE,
                    )
                phrase += 1
            in_phrase = token < phrase_end
            # A hashtag says all that its loose characters could.
            is_spoken_for = (in_phrase and is_name) or (in_hashtag and traits & CHARACTER != 0)
            if traits & ROLE == CONTENT and not is_spoken_for:
                size = _add(
                    chosen,
                    size,
                    post,
                    tokens.term[token],
                    FRAGMENT if in_phrase or in_hashtag else WORD,
                )
        start = chosen.starts[post]
        size = start if size - start < least else min(size, start + MOST_KEYWORDS)
        chosen.starts[post + 1] = size


@helper
def _add(chosen: _Chosen, size: int, post: int, term: int, kind: int) -> int:
    """Append a keyword unless the post has it, and return the new size."""
    if chosen.last_post[term] == post:
        return size
    chosen.last_post[term] = post
    chosen.term[size] = term
    chosen.kind[size] = kind
    return size + 1
