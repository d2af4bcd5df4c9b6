"""A user's interests, as the tags of their posts add up and fade."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Integer, bindparam, case, func, select, true

from ..results import Results, Tag, UserTopic
from .database import Query, Transaction
from .schema import (
    BEYOND_THE_TABLE,
    RANKS,
    TAG_COLUMNS,
    TAG_WEIGHT_BITS,
    TAG_WEIGHT_SCALE,
    fade,
    faded_interest_view,
    interest,
    rank,
    topics_view,
    user_tag_history_view,
    user_tags_view,
    user_topics_view,
)
from .user_sql import Row, row_type

# The view `user_tags` has the same numbers.
_MOST_TAGS = 60
# A tag's uses add up without bound. This total, from a few weeks of use, is a weight of a half.
_HALF_WEIGHT_TOTAL = 2
# Of the user's heaviest tag. Lighter ones are noise.
_LEAST_SHARE = 0.03
# A word that has come once is no interest, unless that is all that is known: about five posts.
_USES_OF_A_NEWCOMER = 25
_LONGEST_CHANCE_PART = 4
_FIRST_CJK_CHARACTER = 12_001
# With the present one, these hold the last 200,000 to 260,000 posts.
_ERAS_OF_RECENT_USERS = 3


def _factor_at(age: ColumnElement[int] | int) -> ColumnElement[float]:
    return select(fade.c.factor).where(fade.c.age == age).correlate_except(fade).scalar_subquery()


def _heaviest_tags() -> Query:
    day = bindparam("day", type_=Integer)
    shift = TAG_WEIGHT_BITS * (rank.c.n - 1)
    root = interest.c.weights.bitwise_rshift(shift).bitwise_and(TAG_WEIGHT_SCALE)
    tag = case(dict(zip(RANKS, TAG_COLUMNS, strict=True)), value=rank.c.n).label("tag")
    factor = func.coalesce(_factor_at(day - interest.c.day), _factor_at(BEYOND_THE_TABLE))
    weight = (func.sum(root * root * factor) / float(TAG_WEIGHT_SCALE**2)).label("weight")
    return (
        select(tag, weight, func.count(), func.sum(func.count()).over())
        .join_from(interest, rank, true())
        .where(interest.c.user_id == bindparam("user"), interest.c.day <= day, root > 0)
        .group_by(tag)
        .order_by(weight.desc(), tag)
        .limit(_MOST_TAGS)
    )


def present_tags(tx: Transaction, user: str, limit: int) -> Results[Tag]:
    view = user_tags_view.c
    query = select(view.tag, view.weight).where(view.user_id == user, view.rank <= limit)
    return Results(Tag._fields, map(Tag._make, tx.rows(query.order_by(view.rank))))


def tags_on(tx: Transaction, user: str, day: int, limit: int) -> Results[Tag]:
    """What the view `user_tags` would have shown at the end of a day."""
    rows = tx.rows(_heaviest_tags(), user=user, day=day)
    heaviest = [
        Tag(tag, total / (total + _HALF_WEIGHT_TOTAL))
        for tag, total, uses, all_uses in rows
        if total >= _LEAST_SHARE * rows[0].weight and (uses > 1 or all_uses <= _USES_OF_A_NEWCOMER)
    ]
    kept = [
        candidate
        for position, candidate in enumerate(heaviest)
        if not any(_overlap(candidate.tag, heavier.tag) for heavier in heaviest[:position])
    ]
    return Results(Tag._fields, kept[:limit])


def _overlap(first: str, second: str) -> bool:
    shorter, longer = sorted((first.replace(" ", ""), second.replace(" ", "")), key=len)

    def is_telling(tag: str) -> bool:
        # A short Latin word may sit inside another by chance, as art does in party.
        return len(tag) > _LONGEST_CHANCE_PART or tag[:1] >= chr(_FIRST_CJK_CHARACTER)

    return shorter in longer and is_telling(shorter) and is_telling(longer)


def history(tx: Transaction, user: str) -> Results[Row]:
    """Oldest first."""
    view = user_tag_history_view.c
    query = select(view.day, view.tag, view.topic_id, view.weight, view.posts).where(
        view.user_id == user
    )
    columns = query.selected_columns.keys()
    return Results(
        columns, map(row_type(columns), tx.rows(query.order_by(view.day, view.weight.desc())))
    )


def recent_interests(tx: Transaction, user: str) -> Sequence[tuple[str, int, str, str, float]]:
    """(user, topic, two leading tags, fading) for the latest posts, and for all of this user's."""
    first_era = (tx.value(select(func.max(interest.c.era))) or 0) - _ERAS_OF_RECENT_USERS
    view = faded_interest_view.c
    query = select(view.user_id, view.topic, view.tag1, view.tag2, view.factor)
    # The sum keeps SQLite from scanning the old eras, so that it seeks the user in each.
    older = query.where(view.era + 0 < first_era, view.user_id == user)
    return tx.rows(query.where(view.era >= first_era).union_all(older))


def topics_of(tx: Transaction, user: str, limit: int) -> Results[UserTopic]:
    view = user_topics_view.c
    query = (
        select(view.topic_id, topics_view.c.name, view.share)
        .join_from(user_topics_view, topics_view, view.topic_id == topics_view.c.topic_id)
        .where(view.user_id == user)
        .order_by(view.share.desc(), view.topic_id)
    )
    return Results(UserTopic._fields, map(UserTopic._make, tx.rows(query.limit(limit))))
