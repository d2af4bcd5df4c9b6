"""Erase the copies of forgotten posts that other people's reposts carry."""

import orjson
from sqlalchemy import ColumnElement, delete, func, or_, select, tuple_, update

from ..database import Transaction, listed, to_json
from ..removal import CHOSEN
from ..schema import INTEREST_ERA_BITS, POST_QUOTED, encoding, interest, post
from .words import erase_from_tags

_ANSWERED = func.json_extract(post.c.extra, "$.reply_to_user")


def erase_quotes(tx: Transaction, names: set[str], came_before: ColumnElement[bool]) -> set[str]:
    """Quotes of the chosen posts, and of a user with these names. Returns the words that went."""
    texts = select(post.c.text).where(post.c.seq.in_(CHOSEN)).correlate(None)
    quotes_them = or_(POST_QUOTED.in_(texts), _ANSWERED.in_(listed(names)))
    columns = (post.c.seq, post.c.user_id, post.c.text, post.c.extra, post.c.words)
    reposts = select(*columns).where(came_before, POST_QUOTED.is_not(None), quotes_them)
    erased = set()
    for seq, user, text, packed, words in tx.rows(reposts):
        extra = orjson.loads(packed)
        del extra["quoted"]
        keywords = words.split("\t") if words else []
        own = [word for word in keywords if word in text.lower()]
        borrowed = set(keywords).difference(own)
        changes = {"extra": to_json(extra), "words": "\t".join(own) or None}
        tx.run(update(post).where(post.c.seq == seq).values(changes))
        tx.run(delete(encoding).where(encoding.c.post == seq))
        key = tuple_(interest.c.era, interest.c.user_id, interest.c.post)
        erase_from_tags(tx, borrowed, key == (seq >> INTEREST_ERA_BITS, user, seq))
        erased |= borrowed
    return erased
