"""The text stage: from posts to their keywords, hashtags and edges."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, State
from ..days import day_number
from ..inputs.posts import Dating
from ..models.batch import Batch, Edge
from ..models.user_graph import NEIGHBOURS
from ..settings import Settings
from ..text.cleaning import Cleaned
from ..text.keywords import Extracted, Extractor, Keywords, Supplied
from .posts import PostColumns, UserDirectory

# A post that names more people than this is a list, and says little of any of them.
_MOST_MENTIONS = 20


class TokenizedBatch(NamedTuple):
    posts: PostColumns
    """Without their texts."""
    keywords: Keywords
    hashtags: Bags
    edges: list[Edge]
    encodings: Array | None = None
    """(posts, dimensions), if the store has an encoder."""

    @classmethod
    def join(cls, parts: Sequence[TokenizedBatch]) -> TokenizedBatch:
        if len(parts) == 1:
            return parts[0]
        edges: list[Edge] = []
        earlier_posts = 0
        for part in parts:
            edges += [(edge[0] + earlier_posts, *edge[1:]) for edge in part.edges]
            earlier_posts += part.size
        encodings = [part.encodings for part in parts if part.encodings is not None]
        return cls(
            PostColumns.join([part.posts for part in parts]),
            Keywords.join([part.keywords for part in parts]),
            Bags.join([part.hashtags for part in parts]),
            edges,
            np.vstack(encodings) if encodings else None,
        )

    @property
    def size(self) -> int:
        return len(self.posts.seqs)

    def with_words(self) -> Array:
        """The positions of the posts that a model can take."""
        return self.keywords.bags.sizes.nonzero()[0]

    def for_model(self, positions: Array) -> Batch:
        on_clock = np.array(self.posts.datings, np.int8) <= Dating.ARRIVAL
        keywords = self.keywords.where(self.keywords.seen_by_models())
        batch = Batch(
            words=keywords.bags,
            is_noun=keywords.is_noun,
            users=self.posts.users,
            days=day_numbers(self.posts),
            on_clock=on_clock,
            hashtags=self.hashtags,
            edges=self.edges,
            encodings=self.encodings,
        )
        return batch.take(positions)


def day_numbers(posts: PostColumns) -> Array:
    return np.fromiter(map(day_number, posts.days), np.int32, len(posts.days))


class TextStage:
    def __init__(self, settings: Settings, text_state: State | None = None) -> None:
        self._settings = settings
        self._urls_link_users = bool(settings.relations.get("link"))
        self._needs_follows = settings.model == "ugtm"
        self._extractor = Extractor(
            mode=settings.keywords,
            segmenter=settings.segmenter,
            stop_words=settings.stop_words,
            user_words=settings.user_words,
            slang=settings.slang,
            keep_mentions=settings.keep_mentions,
            min_keywords=settings.min_keywords,
        )
        if text_state:
            self._extractor.restore(text_state)

    def __reduce__(self) -> tuple[Any, ...]:
        """For scikit-learn, since a segmenter cannot be pickled."""
        return TextStage, (self._settings, self.state())

    def state(self) -> State:
        return self._extractor.state()

    def keywords(self, posts: PostColumns) -> Keywords:
        """Nothing is learned."""
        return self._extract(posts, learn=False).keywords

    def tokenize(self, posts: PostColumns, users: UserDirectory) -> TokenizedBatch:
        """Phrases are learned from the posts first, so a batch must be tokenized only once."""
        keywords, cleaned = self._extract(posts, learn=True)
        hashtags = [tuple(f"#{tag}" for tag in tags) if tags else () for tags in cleaned.hashtags]
        if self._urls_link_users:
            pairs = zip(hashtags, cleaned.urls, strict=True)
            hashtags = [(*tags, *dict.fromkeys(urls)) for tags, urls in pairs]
        edges: list[Edge] = []
        if any(posts.users):
            edges = _mention_edges(posts, cleaned, users)
            if self._needs_follows:
                edges += _follow_edges(posts, users)
        return TokenizedBatch(posts._replace(texts=()), keywords, Bags.of(hashtags), edges)

    def _extract(self, posts: PostColumns, *, learn: bool) -> Extracted:
        extras = {post: extra for post, extra in enumerate(posts.extras) if extra}

        def given(field: str) -> dict[int, Any]:
            return {post: extra[field] for post, extra in extras.items() if field in extra}

        return self._extractor.extract(
            _with_mentions_ended(posts.texts, extras),
            Supplied(given("hashtags"), given("tokens"), given("quoted")),
            learn_on=day_numbers(posts) if learn else None,
        )


def _with_mentions_ended(
    texts: Sequence[str], extras: Mapping[int, Mapping[str, Any]]
) -> list[str]:
    """Some collectors delete spaces, so only their list of mentions shows where a name ends."""
    ended = list(texts)
    for post, extra in extras.items():
        names = [name for name in extra.get("mentions", ())[:_MOST_MENTIONS] if name]
        if names and " " not in ended[post]:
            longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
            ended[post] = re.sub(f"@(?:{longest_first})(?![:：])", r"\g<0> ", ended[post])
    return ended


def _mention_edges(posts: PostColumns, cleaned: Cleaned, users: UserDirectory) -> list[Edge]:
    """An edge to whomever each post answers or mentions."""
    named: list[tuple[int, str, str]] = []
    for post, (extra, author) in enumerate(zip(posts.extras, posts.users, strict=True)):
        if not author or not (extra or cleaned.mentions[post] or cleaned.answered[post]):
            continue
        supplied = extra or {}
        if answered := supplied.get("reply_to_user") or cleaned.answered[post]:
            named.append((post, answered, "reply"))
        mentions = list(dict.fromkeys([*supplied.get("mentions", ()), *cleaned.mentions[post]]))
        named += [(post, name, "mention") for name in mentions[:_MOST_MENTIONS]]
    if not named:
        return []
    names = {name for _, name, _ in named}
    ids = users.ids_by_name(names)
    forgotten_until = users.forgotten_until(names)
    edges = []
    for post, name, relation in named:
        other = ids.get(name, name)
        if other != posts.users[post] and posts.seqs[post] > forgotten_until.get(name, -1):
            edges.append((post, other, relation, 1.0))
    return edges


def _follow_edges(posts: PostColumns, users: UserDirectory) -> list[Edge]:
    """Each post renews its author's supplied edges, which the graph drops when they fall silent."""
    follows = users.follows(set(filter(None, posts.users)), NEIGHBOURS)
    edges: list[Edge] = []
    if follows:
        for post, author in enumerate(posts.users):
            edges += [
                (post, other, "follow", weight) for other, weight in follows.get(author or "", ())
            ]
    return edges
