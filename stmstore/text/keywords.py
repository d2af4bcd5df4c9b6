"""Choose each post's keywords."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ..arrays.bags import Array, Bags, State, Terms, number_terms
from ..arrays.compiled import helper, kernel
from ..arrays.saving import Saved, restore_parts, state_of
from . import paper
from .cleaning import HASHTAG_EDGE, Cleaned, clean, normalise
from .guessed_words import are_guessed
from .marked_terms import lift_marked_terms
from .phrases import BREAK, CHARACTER, CONTENT, NOUN, ROLE, TRAIT_BITS, PhraseBook, PhraseConfig
from .roles import IS_HAN, LONGEST_KEYWORD, TokenRoles
from .templates import TemplateConfig, TemplateFilter
from .tokens import Tokeniser

WORD, FRAGMENT, PHRASE, HASHTAG = 0, 1, 2, 3
"""How a keyword came to be. A fragment is part of a phrase or hashtag in the same post. A title in
《》 counts as a hashtag."""

MOST_KEYWORDS = 200
"""Of a post. Short posts have far fewer, and the model takes at most 256."""

_EDGE_TRAITS = crc32(HASHTAG_EDGE.encode()) << TRAIT_BITS | BREAK | NOUN


class Keywords(NamedTuple):
    bags: Bags
    kinds: Array
    """For each entry of `bags.ids`: WORD, FRAGMENT, PHRASE or HASHTAG."""
    is_noun: Array
    """For each entry. Names, hashtags and foreign words count as nouns."""

    @classmethod
    def of_words(cls, words: Bags) -> Keywords:
        return cls(words, np.full(len(words.ids), WORD, np.int8), np.ones(len(words.ids), np.bool_))

    @classmethod
    def join(cls, parts: Sequence[Keywords]) -> Keywords:
        return cls(
            Bags.join([part.bags for part in parts]),
            np.concatenate([part.kinds for part in parts]),
            np.concatenate([part.is_noun for part in parts]),
        )

    def seen_by_models(self) -> Array:
        """A phrase beside its own words would count the same evidence twice."""
        marks: Array = self.kinds != PHRASE
        return marks

    def for_models(self) -> Bags:
        return self.bags.where(self.seen_by_models())

    def where(self, kept: Array) -> Keywords:
        return Keywords(self.bags.where(kept), self.kinds[kept], self.is_noun[kept])


class Supplied(NamedTuple):
    """What the caller knows of some posts besides their text, by the post's position."""

    hashtags: Mapping[int, Sequence[str]] = {}
    tokens: Mapping[int, Sequence[str]] = {}
    quoted: Mapping[int, str] = {}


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
        self._phrases = PhraseBook(PhraseConfig())
        self._templates = TemplateFilter(TemplateConfig())
        self._mode = mode
        self._keep_mentions = keep_mentions
        self._min_keywords = min_keywords
        self._own_stop_words = frozenset(normalise(list(stop_words)))
        whole_words = frozenset(filter(None, normalise(list(user_words))))
        short_forms = normalise(list(slang or {}))
        self._tokeniser = Tokeniser(segmenter, whole_words.union(filter(None, short_forms)))
        self._roles = TokenRoles(self._tokeniser, self._own_stop_words, whole_words)
        meanings = self._tokeniser.split(normalise(list((slang or {}).values()))).lists()
        self._slang = {
            short: words[:-1] for short, words in zip(short_forms, meanings, strict=True)
        }

    def extract(
        self,
        texts: Sequence[str],
        supplied: Supplied = Supplied(),  # noqa: B008
        *,
        learn_on: Array | None = None,
    ) -> Extracted:
        """Given each post's day in `learn_on`, it first learns their phrases and templates."""
        cleaned = clean(texts, keep_mentions=self._keep_mentions)
        for post, hashtags in supplied.hashtags.items():
            known = [*cleaned.hashtags[post], *normalise([tag.strip("#") for tag in hashtags])]
            cleaned.hashtags[post] = tuple(dict.fromkeys(filter(None, known)))
        prose, whole = self._with_quoted(cleaned, supplied.quoted)
        for post in supplied.tokens:
            prose[post] = ""

        if self._mode == "content":
            for post, terms in lift_marked_terms(prose).items():
                whole[post] = (*whole[post], *terms)
            split = self._split(prose)
        else:
            whole = self._paper_keywords(self._split(prose))
            split = Bags.of([()] * len(texts))
        whole = [self._allowed(words) if words else () for words in whole]
        whole_kinds = np.full(len(texts), HASHTAG if self._mode == "content" else WORD, np.int8)
        for post, words in supplied.tokens.items():
            whole[post] = [word for word in words if word not in self._own_stop_words]
            whole_kinds[post] = WORD

        keywords = self._assemble(split, Bags.of(whole), whole_kinds, learn_on is not None)
        if self._mode == "content":
            keywords = self._without_templates(keywords, supplied, learn_on)
        if self._min_keywords > 1:
            sizes = keywords.bags.sizes
            keywords = keywords.where((sizes >= self._min_keywords).repeat(sizes))
        return Extracted(keywords, cleaned)

    def _with_quoted(
        self, cleaned: Cleaned, quoted: Mapping[int, str]
    ) -> tuple[list[str], list[Sequence[str]]]:
        """Each post's prose and hashtags, followed by those of the post that it quotes."""
        prose = list(cleaned.texts)
        hashtags: list[Sequence[str]] = list(cleaned.hashtags)
        if quoted:
            theirs = clean(list(quoted.values()), keep_mentions=self._keep_mentions)
            for post, text, tags in zip(quoted, theirs.texts, theirs.hashtags, strict=True):
                prose[post] = f"{prose[post]} . {text}"
                hashtags[post] = (*hashtags[post], *tags)
        return prose, hashtags

    def _split(self, prose: Sequence[str]) -> Bags:
        split = self._tokeniser.split(prose)
        if not self._slang:
            return split
        return Bags.of(
            [word for token in post for word in self._slang.get(token, (token,))]
            for post in split.each()
        )

    def _paper_keywords(self, split: Bags) -> list[Sequence[str]]:
        choose = paper.combined_words if self._mode == "combined" else paper.nouns_and_verbs
        tag = self._roles.paper_tag
        return [choose([(token, tag(token)) for token in post]) for post in split.each()]

    def _allowed(self, words: Sequence[str]) -> Sequence[str]:
        stop_words = self._roles.stop_words
        return tuple(w for w in words if w not in stop_words and 0 < len(w) <= LONGEST_KEYWORD)

    def _assemble(self, tokens: Bags, whole: Bags, whole_kinds: Array, learn: bool) -> Keywords:
        """`whole` holds each post's ready-made keywords."""
        traits_of_terms = self._roles.traits_of(tokens.terms)
        traits = traits_of_terms[tokens.ids]
        if learn:
            self._phrases.learn(traits, tokens.starts)
        lengths = self._phrases.find(traits, tokens.starts)
        self._add_guessed_words(tokens, traits, lengths)
        phrases, phrase_ids = _spell_runs(tokens, lengths)
        terms: list[str] = tokens.terms
        whole_ids = whole.ids
        if phrases or whole.terms:
            terms, renumbered = number_terms(tokens.terms + whole.terms + phrases)
            whole_ids = renumbered[len(tokens.terms) + whole.ids]
            renumbered = renumbered[len(tokens.terms) + len(whole.terms) :]
            renumbered[[phrase in self._roles.stop_words for phrase in phrases]] = -1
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
            chosen,
        )
        size = chosen.starts[-1]
        bags = Bags(Terms(terms), chosen.term[:size], chosen.starts)
        is_noun = np.ones(len(terms), np.bool_)
        is_noun[: len(tokens.terms)] = traits_of_terms & NOUN != 0
        return Keywords(bags, chosen.kind[:size], is_noun[bags.ids])

    def _add_guessed_words(self, tokens: Bags, traits: Array, lengths: Array) -> None:
        loose_lengths = self._phrases.find_loose(traits, tokens.starts, lengths)
        runs, run_ids = _spell_runs(tokens, loose_lengths)
        if runs:
            is_word = np.array(are_guessed(runs, self._tokeniser.segmenter))
            words = loose_lengths.nonzero()[0][is_word[run_ids]]
            lengths[words] = loose_lengths[words]

    def _without_templates(
        self, keywords: Keywords, supplied: Supplied, learn_on: Array | None
    ) -> Keywords:
        """A caller's tokens are taken as they are, and a much reposted text is no template."""
        is_exempt = np.zeros(keywords.bags.posts, np.bool_)
        is_exempt[[*supplied.tokens, *supplied.quoted]] = True
        # Phrases and hashtags are left out, so that a new phrase does not change the runs.
        in_runs = (keywords.kinds <= FRAGMENT) & ~is_exempt.repeat(keywords.bags.sizes)
        words = keywords.bags.where(in_runs)
        if learn_on is not None:
            self._templates.learn(words, learn_on)
        is_template = np.zeros(len(in_runs), np.bool_)
        is_template[in_runs] = self._templates.find(words)
        # A phrase comes just before its words, and goes with them.
        is_template[:-1] |= is_template[1:] & (keywords.kinds[:-1] == PHRASE)
        return keywords.where(~is_template)

    def _parts(self) -> dict[str, Saved]:
        return {"phrases": self._phrases, "templates": self._templates}

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)


def _spell_runs(tokens: Bags, lengths: Array) -> tuple[list[str], Array]:
    """The distinct runs that start where `lengths` says, and which of them each one is."""
    found = lengths.nonzero()[0]
    if not len(found):
        return [], np.empty(0, np.int32)
    # A run of ids, as bytes, is a key that needs no tuple.
    raw = tokens.ids.tobytes()
    size = tokens.ids.itemsize
    edges = zip((found * size).tolist(), ((found + lengths[found]) * size).tolist(), strict=True)
    runs, ids = number_terms([raw[start:end] for start, end in edges])
    spellings = []
    for run in runs:
        parts = [tokens.terms[part] for part in memoryview(run).cast("i")]
        spellings.append(("" if any(map(IS_HAN.match, parts)) else " ").join(parts))
    return spellings, ids


@kernel
def _choose_keywords(tokens: _Tokens, ready_made: _ReadyMade, chosen: _Chosen) -> None:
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
                is_name = _is_name(tokens.traits[token:phrase_end])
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
        size = min(size, chosen.starts[post] + MOST_KEYWORDS)
        chosen.starts[post + 1] = size


@helper
def _is_name(traits: Array) -> bool:
    """A phrase with no whole content word in it is one word, and takes its characters' place."""
    for part in traits:  # noqa: SIM110
        if part & ROLE == CONTENT and not part & CHARACTER:
            return False
    return True


@helper
def _add(chosen: _Chosen, size: int, post: int, term: int, kind: int) -> int:
    """Append a keyword unless the post has it, and return the new size."""
    if chosen.last_post[term] == post:
        return size
    chosen.last_post[term] = post
    chosen.term[size] = term
    chosen.kind[size] = kind
    return size + 1
