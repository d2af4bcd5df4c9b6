"""Erase the copies of forgotten posts that other people's reposts carry."""

import orjson
from sqlalchemy import ColumnElement, delete, insert, or_, select, tuple_, update

from ..database import Transaction, listed, to_json
from ..removal import CHOSEN
from ..schema import (
    INTEREST_ERA_BITS,
    POST_ANSWERED,
    POST_QUOTED,
    TAG_COLUMNS,
    encoding,
    interest,
    post,
    pruned_quote,
    pruned_word,
)
from ..users import name_hash
from .words import erase_from_tags


def _borrowed(words: str | None, text: str) -> set[str]:
    """A repost's keywords that are not in its own text."""
    return {word for word in (words or "").split("\t") if word not in text.lower()}


def erase_quotes(tx: Transaction, names: set[str], came_before: ColumnElement[bool]) -> set[str]:
    """Quotes of the chosen posts, and of a user with these names. Returns the words that went."""
    texts = select(post.c.text).where(post.c.seq.in_(CHOSEN)).correlate(None)
    quotes_them = or_(POST_QUOTED.in_(texts), POST_ANSWERED.in_(listed(names)))
    columns = (post.c.seq, post.c.user_id, post.c.text, post.c.extra, post.c.words)
    reposts = select(*columns).where(came_before, POST_QUOTED.is_not(None), quotes_them)
    erased = set()
    for seq, user, text, packed, words in tx.rows(reposts):
        extra = orjson.loads(packed)
        del extra["quoted"]
        borrowed = _borrowed(words, text)
        own = [word for word in (words or "").split("\t") if word not in borrowed]
        changes = {"extra": to_json(extra), "words": "\t".join(own) or None}
        tx.run(update(post).where(post.c.seq == seq).values(changes))
        tx.run(delete(encoding).where(encoding.c.post == seq))
        key = tuple_(interest.c.era, interest.c.user_id, interest.c.post)
        erase_from_tags(tx, borrowed, key == (seq >> INTEREST_ERA_BITS, user, seq))
        erased |= borrowed
    return erased


def note_pruned_quotes(tx: Transaction, described: set[str]) -> None:
    """Before the chosen posts are pruned. `described` are the words of topics and events."""
    is_repost = (post.c.seq.in_(CHOSEN), POST_QUOTED.is_not(None))
    quoted_texts = select(POST_QUOTED).where(*is_repost).correlate(None)
    originals = dict(tx.rows(select(post.c.text, post.c.seq).where(post.c.text.in_(quoted_texts))))
    its_tags = (
        (interest.c.era == post.c.seq.bitwise_rshift(INTEREST_ERA_BITS))
        & (interest.c.user_id == post.c.user_id)
        & (interest.c.post == post.c.seq)
    )
    columns = (post.c.seq, post.c.text, post.c.words, POST_QUOTED, POST_ANSWERED, *TAG_COLUMNS)
    reposts = select(*columns).outerjoin_from(post, interest, its_tags).where(*is_repost)
    rows = []
    with tx.stream(reposts) as found:
        for seq, text, words, quoted, answered, *tags in found:
            if left := [w for w in _borrowed(words, text) if w in described or w in tags]:
                row = {"post": seq, "original": originals.get(quoted), "words": to_json(left)}
                rows.append(row | {"answered_hash": name_hash(answered) if answered else None})
    tx.run_for_each(insert(pruned_quote), rows)


def erase_pruned_quotes(tx: Transaction, names: set[str]) -> set[str]:
    """As `erase_quotes`, for reposts that have been pruned. The chosen reposts go too."""
    concerned = or_(
        pruned_quote.c.post.in_(CHOSEN),
        pruned_quote.c.original.in_(CHOSEN),
        pruned_quote.c.answered_hash.in_(listed(map(name_hash, names))),
    )
    erased = set()
    for seq, packed in tx.rows(select(pruned_quote.c.post, pruned_quote.c.words).where(concerned)):
        words = set(orjson.loads(packed))
        its_row = (interest.c.era == seq >> INTEREST_ERA_BITS) & (interest.c.post == seq)
        erase_from_tags(tx, words, its_row)
        as_witness = (pruned_word.c.word.in_(listed(words)), pruned_word.c.post == seq)
        tx.run(delete(pruned_word).where(*as_witness))
        erased |= words
    tx.run(delete(pruned_quote).where(concerned))
    return erased
