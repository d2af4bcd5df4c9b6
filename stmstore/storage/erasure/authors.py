"""Erase what the store knows of a forgotten post's author, beside their posts."""

import orjson
from sqlalchemy import ColumnElement, delete, exists, func, insert, or_, select, update

from ..database import Transaction, listed, to_json
from ..schema import POST_USER_NAME, alias, edge, forgotten_name, gone, post, profile
from ..users import has_posts, name_hash


def _touches(users: set[str]) -> ColumnElement[bool]:
    return or_(edge.c.user_id.in_(listed(users)), edge.c.other.in_(listed(users)))


def erase_references(
    tx: Transaction, user: str, names: set[str], came_before: ColumnElement[bool]
) -> None:
    """Take a user out of the graph, and out of what others' posts say of them beside their text."""
    # One user's name may be another's id.
    names = {name for name in names if name == user or not has_posts(tx, name)}
    tx.run(
        delete(edge).where(
            _touches(names), edge.c.post.not_in(select(post.c.seq).where(~came_before))
        )
    )

    # A rebuilt model would otherwise find the edges again in other people's texts.
    until = tx.value(select(func.max(post.c.seq)).where(came_before)) or 0
    blocked = [{"name_hash": name_hash(name), "until": until} for name in names]
    tx.run_for_each(insert(forgotten_name).prefix_with("OR REPLACE"), blocked)

    values = func.json_tree(post.c.extra).table_valued("atom")
    refers = exists().where(values.c.atom.in_(listed(names)))
    referring = select(post.c.seq, post.c.extra, post.c.text).where(
        came_before, post.c.extra.is_not(None), refers
    )
    for seq, packed, text in tx.rows(referring):
        extra = orjson.loads(packed)
        if extra.get("reply_to_user") in names:
            del extra["reply_to_user"]
        if "mentions" in extra:
            extra["mentions"] = [
                name for name in extra["mentions"] if name not in names or name in text
            ]
        tx.run(update(post).where(post.c.seq == seq).values(extra=to_json(extra)))


def erase_authors(tx: Transaction, authors: set[str], names: set[str]) -> None:
    """An author with no post left goes altogether. The rest lose what those posts alone said."""
    with_pruned_posts = tx.column(
        select(gone.c.author).where(gone.c.author.in_(listed(authors))).distinct()
    )
    unpruned = authors.difference(with_pruned_posts)
    departed = {user for user in unpruned if not has_posts(tx, user)}

    tx.run(delete(alias).where(alias.c.user_id.in_(listed(departed))))
    still_signs = exists().where(post.c.user_id == alias.c.user_id, alias.c.name == POST_USER_NAME)
    tx.run(
        delete(alias).where(
            alias.c.user_id.in_(listed(unpruned)), alias.c.name.in_(listed(names)), ~still_signs
        )
    )
    # A shared hashtag makes an edge from a later post to the author who used it before.
    tx.run(delete(edge).where(edge.c.relation.in_(["hashtag", "link"]), _touches(departed)))

    # The rebuilt model writes the profiles of those who still have posts in the window.
    tx.run(delete(profile).where(profile.c.user_id.in_(listed(authors))))
    shares = func.json_each(profile.c.influences).table_valued("key")
    influenced = exists().where(shares.c.key.in_(listed(departed)))
    for user, packed in tx.rows(select(profile.c.user_id, profile.c.influences).where(influenced)):
        kept = {
            other: share for other, share in orjson.loads(packed).items() if other not in departed
        }
        tx.run(update(profile).where(profile.c.user_id == user).values(influences=to_json(kept)))
