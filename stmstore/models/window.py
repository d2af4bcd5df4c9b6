"""The latest posts, in the array form that the samplers read."""

from typing import NamedTuple

import numpy as np

from ..arrays.bags import Array, Bags, State
from ..arrays.columns import RaggedTable, SlidingColumn, SlidingTable, Vocabulary
from ..arrays.saving import Saved, restore_parts, state_of
from .batch import Batch

UNASSIGNED = -1
"""The slot of a token or biterm that has not been drawn yet."""
MUTED = -2
"""The slot of a token that helps to label its post, but is never drawn or counted."""
NO_SLOT = -1
"""The home slot of a post that has no topic."""
NOBODY = -1
"""The author of a post that has none."""

WORDS, BITERMS = 1, 2
"""The two units that are sampled, as bits of `Posts.counted`."""
BOTH_UNITS = WORDS | BITERMS

MOST_TOKENS_PER_POST = 256
"""A biterm names its two tokens by their positions in the post, in a byte each."""


class Posts(SlidingTable):
    author = SlidingColumn(np.int32)
    day = SlidingColumn(np.int32)
    on_clock = SlidingColumn(np.bool_)
    timely = SlidingColumn(np.bool_)
    """Whether the post was news when it arrived."""
    counted = SlidingColumn(np.uint8)
    """Which of the post's units the counts include."""
    home_slot = SlidingColumn(np.int16)
    """Where the model now places the post. Its stored label may be older."""
    authors_previous_post = SlidingColumn(np.int64)


class Tokens(RaggedTable):
    """A token is one word of one post."""

    word = SlidingColumn(np.int32)
    slot = SlidingColumn(np.int16)
    latent_user = SlidingColumn(np.uint8)
    """In the user graph model: 0 for the author, or which of their neighbours."""


class Biterms(RaggedTable):
    left = SlidingColumn(np.uint8)
    right = SlidingColumn(np.uint8)
    slot = SlidingColumn(np.int16)


class HashtagUses(RaggedTable):
    hashtag = SlidingColumn(np.int32)
    author = SlidingColumn(np.int32)
    previous_use = SlidingColumn(np.int64)


class Encodings(RaggedTable):
    """A post has a run of all its encoding's dimensions, or an empty one."""

    value = SlidingColumn(np.int8)


class Assignments(NamedTuple):
    """The window as kernels take it. A post's rows run from `starts[post] - starts[0]`."""

    counted: Array
    """(posts,)"""
    home_slot: Array
    """(posts,)"""
    token_starts: Array
    """(posts + 1,)"""
    token_word: Array
    """(tokens,)"""
    token_slot: Array
    """(tokens,)"""
    biterm_starts: Array
    """(posts + 1,)"""
    biterm_left: Array
    """(biterms,)"""
    biterm_right: Array
    """(biterms,)"""
    biterm_slot: Array
    """(biterms,)"""


class Window:
    """Words, users and hashtags are held as rows of their vocabularies."""

    def __init__(self) -> None:
        self.words = Vocabulary()
        self.users = Vocabulary()
        self.hashtags = Vocabulary()
        self.posts = Posts()
        self.tokens = Tokens()
        self.biterms = Biterms()
        self.hashtag_uses = HashtagUses()
        self.encodings = Encodings()
        self.is_one_character = self.words.new_column(np.bool_)
        self.is_noun = self.words.new_column(np.bool_)
        self.ownership = self.words.new_column(np.float32)
        """How far a word is one author's own, from 0 to 1, as of the last refresh."""
        self.posts_by_user = self.users.new_column(np.int32)
        self.after_users_last_post = self.users.new_column(np.int64)
        self._after_hashtags_last_use = self.hashtags.new_column(np.int64)
        self.author_count = 0

    def __len__(self) -> int:
        return len(self.posts)

    def assignments(self) -> Assignments:
        tokens, biterms = self.tokens, self.biterms
        return Assignments(
            self.posts.counted,
            self.posts.home_slot,
            tokens.starts,
            tokens.word,
            tokens.slot,
            biterms.starts,
            biterms.left,
            biterms.right,
            biterms.slot,
        )

    def posts_by_home(self, slots: int) -> Array:
        """How many posts have each slot as their home."""
        return np.bincount(self.posts.home_slot - NO_SLOT, minlength=slots + 1)[1:]

    def tokens_from(self, first: int) -> slice:
        """The tokens of the posts from `first` on."""
        return self.tokens.span(first, len(self))

    def encodings_from(self, first: int) -> Array | None:
        """(posts, dimensions), with zeros for a post that has none. None if no post has one."""
        values = self.encodings.value[self.encodings.span(first, len(self))]
        if not len(values):
            return None
        sizes = np.diff(self.encodings.starts[first:])
        encodings = np.zeros((len(sizes), sizes.max()), np.int8)
        encodings[sizes > 0] = values.reshape(-1, sizes.max())
        return encodings

    def append(self, batch: Batch) -> None:
        """Add posts with nothing assigned. The sampler then adds their biterms."""
        if batch.words.sizes.max(initial=0) > MOST_TOKENS_PER_POST:
            raise ValueError(f"a post has more than {MOST_TOKENS_PER_POST} words")
        words = self.words.enter(batch.words)
        self.words.use(words)
        self.is_one_character.values[words] = (batch.words.terms.lengths <= 1)[batch.words.ids]
        self.is_noun.values[words] = batch.is_noun
        self.tokens.extend(batch.words.sizes, word=words, slot=UNASSIGNED, latent_user=0)
        encodings = (
            np.zeros((batch.size, 0), np.int8) if batch.encodings is None else batch.encodings
        )
        self.encodings.extend(np.full(batch.size, encodings.shape[1]), value=encodings.ravel())

        authors, previous_posts = self._enter_authors(batch)
        self.posts.append(
            batch.size,
            author=authors,
            day=batch.days,
            on_clock=batch.on_clock,
            timely=True,
            counted=BOTH_UNITS,
            home_slot=NO_SLOT,
            authors_previous_post=previous_posts,
        )

        hashtags = self.hashtags.enter(batch.hashtags)
        self.hashtags.use(hashtags)
        uses = np.arange(len(hashtags)) + self.hashtag_uses.tail
        self.hashtag_uses.extend(
            batch.hashtags.sizes,
            hashtag=hashtags,
            author=authors.repeat(batch.hashtags.sizes),
            previous_use=_link_uses(self._after_hashtags_last_use.values, hashtags, uses),
        )

    def _enter_authors(self, batch: Batch) -> tuple[Array, Array]:
        """Each post's author, and that author's post before it."""
        authors = np.full(batch.size, NOBODY, np.int32)
        previous_posts = np.full(batch.size, -1)
        signed = np.flatnonzero(np.fromiter(map(bool, batch.users), np.bool_, batch.size))
        rows = self.users.enter(Bags.of([[user for user in batch.users if user]]))
        self.author_count += len(set(rows[self.posts_by_user.values[rows] == 0].tolist()))
        self.users.use(rows)
        np.add.at(self.posts_by_user.values, rows, np.int32(1))
        authors[signed] = rows
        numbers = signed + self.posts.tail
        previous_posts[signed] = _link_uses(self.after_users_last_post.values, rows, numbers)
        return authors, previous_posts

    def drop(self, posts: int) -> None:
        """Let the oldest posts go. Their counts must have been withdrawn."""
        self.words.release(self.tokens.word[self.tokens.span(0, posts)])
        self.hashtags.release(self.hashtag_uses.hashtag[self.hashtag_uses.span(0, posts)])
        authors = self.posts.author[:posts]
        authors = authors[authors != NOBODY]
        np.subtract.at(self.posts_by_user.values, authors, np.int32(1))
        self.author_count -= len(set(authors[self.posts_by_user.values[authors] == 0].tolist()))
        self.users.release(authors)
        for table in (self.tokens, self.biterms, self.hashtag_uses, self.encodings):
            table.drop(posts)
        self.posts.head += posts

    def _parts(self) -> dict[str, Saved]:
        """Vocabularies come before their columns."""
        return {
            "words": self.words,
            "users": self.users,
            "hashtags": self.hashtags,
            "posts": self.posts,
            "tokens": self.tokens,
            "biterms": self.biterms,
            "hashtag_uses": self.hashtag_uses,
            "encodings": self.encodings,
            "is_one_character": self.is_one_character,
            "is_noun": self.is_noun,
            "ownership": self.ownership,
            "posts_by_user": self.posts_by_user,
            "after_users_last_post": self.after_users_last_post,
            "after_hashtags_last_use": self._after_hashtags_last_use,
        }

    def state(self) -> State:
        return state_of(self._parts())

    def restore(self, state: State) -> None:
        restore_parts(self._parts(), state)
        self.author_count = int(np.count_nonzero(self.posts_by_user.values))


def _link_uses(after_last_use: Array, rows: Array, numbers: Array) -> Array:
    """For each use of a row, the number of its use before, or -1. Updates `after_last_use`."""
    if not len(rows):
        return numbers
    order = rows.argsort(kind="stable")
    sorted_rows = rows[order]
    before = after_last_use[sorted_rows] - 1
    repeats = sorted_rows[1:] == sorted_rows[:-1]
    before[1:][repeats] = numbers[order][:-1][repeats]
    np.maximum.at(after_last_use, rows, numbers + 1)
    previous = np.empty_like(before)
    previous[order] = before
    return previous
