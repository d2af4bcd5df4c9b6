"""The store's tables and views as SQLAlchemy Core, and the layouts of their packed columns.

The migrations create them, and `tests/test_schema.py` checks that the two agree. Where a column's
name in the file has another meaning in the code, `key` gives it a plainer one.
"""

from enum import IntEnum
from typing import Any

from sqlalchemy import (
    Column,
    Computed,
    Float,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    literal_column,
)


class PostState(IntEnum):
    PENDING = 0
    LABELLED = 1
    NO_KEYWORDS = 2
    FAILED = 3
    NO_TOPIC = 4


PROCESSED = (PostState.LABELLED, PostState.NO_KEYWORDS, PostState.NO_TOPIC)
"""The states of the posts that have been through a batch."""


RANKS = range(1, 6)
"""A post has a column for each of its leading topics, and for each of its tags."""

ERA_BITS = 14
"""An era is a sequence number without these bits. Keys start with it, so writes stay local."""
INTEREST_ERA_BITS = 16
"""`interest` is read most, so its eras are longer."""
SUPPLIED_ERA = -1
"""For edges that the app supplied, which belong to no post."""

PROBABILITY_BITS = 14
PROBABILITY_SCALE = 10_000
"""`post.shareN` is topic id << PROBABILITY_BITS | probability * PROBABILITY_SCALE, or 0."""

TAG_WEIGHT_BITS = 12
TAG_WEIGHT_SCALE = (1 << TAG_WEIGHT_BITS) - 1
"""`interest.weights` has sqrt(weight) * TAG_WEIGHT_SCALE for each tag, the first one lowest."""

ALL_TOPICS = 0
"""The topic under which `topic_day` has each day's total."""
BEYOND_THE_TABLE = -1
"""The age under which `fade` has the factor for any age that it does not list."""

tables = MetaData()
views = MetaData()


def _key(name: str, kind: Any = Integer, **options: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, **options)


meta = Table("meta", tables, _key("key", Text), Column("value", Text))
clock = Table("clock", tables, Column("today", Integer), Column("horizon", Integer, key="last_day"))
calendar = Table(
    "calendar", tables, _key("day", Text), Column("on_clock", Integer), Column("off_clock", Integer)
)
fade = Table("fade", tables, _key("age"), Column("factor", Float))
rank = Table("place", tables, _key("n"))
state_count = Table("status", tables, _key("state"), Column("posts", Integer))

post = Table(
    "post",
    tables,
    _key("seq"),
    Column("era", Integer),
    Column("state", Integer),
    Column("topic", Integer),
    *(Column(f"share{number}", Integer) for number in RANKS),
    Column("post_id", Text),
    Column("user_id", Text),
    Column("posted_at", Text),
    Column("local_day", Text, comment="Null if it is the date of posted_at."),
    Column("extra", Text, comment="The rarer fields, as a JSON object."),
    Column("words", Text, comment="The keywords, escaped as in JSON, with tabs between them."),
    Column("text", Text),
    Column("day", Text, Computed("local_day or posted_at")),
    Column("keywords", Text, Computed("words as a JSON array")),
    Column("dating", Integer),
    Column("origin", Integer, comment="The file of a post with no id or time of its own."),
    Column("via_inbox", Integer),
)
failure = Table("failure", tables, _key("post"), Column("cause", Text))
encoding = Table("encoding", tables, _key("post"), Column("vector", LargeBinary))
content = Table("content", tables, _key("key"))
origin = Table("origin", tables, _key("id"), Column("path", Integer), Column("opening", Integer))
gone = Table(
    "gone",
    tables,
    _key("id_hash", Text),
    Column("post", Integer),
    Column("text_hash", Integer),
    Column("author_hash", Integer),
    Column("posted_at", Text),
    Column("dating", Integer),
    Column("origin", Integer),
    Column("author", Text, comment="Null once the post is forgotten."),
    Column("forgotten", Integer),
)
rejection = Table(
    "rejection",
    tables,
    _key("id"),
    Column("digest", Integer),
    *(Column(name, Text) for name in ("source", "place", "reason", "record", "post_id", "user_id")),
)

topic = Table(
    "topic",
    tables,
    _key("id"),
    Column("name", Text),
    Column("words", Text),
    Column("weights", Text),
    Column("posts", Integer),
    Column("retired", Integer),
    Column("pruned_first_at", Text),
    Column("pruned_last_at", Text),
    Column(
        "early_words", Text, comment="What it must not drift from, as JSON [word, weight] pairs."
    ),
)
topic_change = Table(
    "topic_change",
    tables,
    _key("id"),
    Column("topic", Integer),
    Column("kind", Text),
    Column("other_topic", Integer),
    Column("changed_at", Text),
)
topic_day = Table("topic_day", tables, _key("topic"), _key("day", Text), Column("posts", Integer))
pruned_word = Table("pruned_word", tables, _key("word", Text), _key("post"))

pruned_quote = Table(
    "pruned_quote",
    tables,
    _key("post"),
    Column("original", Integer),
    Column("answered_hash", Integer),
    Column("words", Text),
)
"""The words that a pruned repost took from the post that it quoted, and left in the history."""

event = Table(
    "event",
    tables,
    _key("id"),
    Column("name", Text),
    Column("words", Text),
    Column("keys", Text, key="key_words", comment="Each `KeyWord` by its word, as JSON."),
    Column("detected_at", Text),
    Column("first_day", Integer),
    Column("last_day", Integer),
    Column("named_at_posts", Integer),
    Column("pruned_topic", Integer),
)
event_post = Table(
    "event_post",
    tables,
    _key("post"),
    Column("event", Integer),
    *(Column(name, Text) for name in ("day", "posted_at", "author")),
)
watch = Table(
    "watch",
    tables,
    _key("id"),
    *(Column(name, Text) for name in ("name", "words", "excluded")),
    Column("surged_on", Integer),
)
watch_post = Table("watch_post", tables, _key("watch"), _key("post"))
alert = Table(
    "alert",
    tables,
    _key("id"),
    Column("watch_name", Text),
    Column("event", Integer),
    Column("raised_at", Text),
)

alias = Table(
    "alias", tables, _key("name", Text), Column("user_id", Text), Column("since", Integer)
)
forgotten_name = Table("forgotten_name", tables, _key("name_hash"), Column("until", Integer))
interest = Table(
    "interest",
    tables,
    _key("era"),
    _key("user_id", Text),
    _key("post"),
    Column("day", Integer),
    Column("topic", Integer),
    Column("weights", Integer),
    *(Column(f"tag{number}", Text) for number in RANKS),
)
edge = Table(
    "link",
    tables,
    _key("era"),
    _key("user_id", Text),
    _key("post"),
    _key("other", Text),
    _key("relation", Text),
    Column("weight", Float),
    comment="Each edge has a row in either direction.",
)
profile = Table(
    "profile", tables, _key("user_id", Text), Column("topics", Text), Column("influences", Text)
)

batch = Table(
    "batch",
    tables,
    _key("id"),
    Column("posts", LargeBinary),
    Column("horizon", Integer, key="last_seq"),
    Column("digest", Integer),
    Column("unlearned", LargeBinary),
)
checkpoint = Table(
    "checkpoint",
    tables,
    _key("id"),
    Column("batch", Integer),
    Column("folder", Text),
    Column("checksums", Text),
)

TAG_COLUMNS = [interest.c[f"tag{number}"] for number in RANKS]
POST_USER_NAME = func.json_extract(post.c.extra, "$.user_name")
POST_AUTHOR = func.coalesce(post.c.user_id, POST_USER_NAME)
"""An author may be known only by name."""
POST_QUOTED = func.json_extract(post.c.extra, "$.quoted")
POST_ANSWERED = func.json_extract(post.c.extra, "$.reply_to_user")
POST_FULL_TEXT = post.c.text + func.coalesce("\n" + POST_QUOTED.cast(Text), "")
"""What watches and searches look at."""
HAS_LEFT_PENDING = post.c.state != literal_column(f"{PostState.PENDING:d}")
"""The condition of the index `post_by_time`, which a query must spell out to use it."""


def _view(name: str, columns: str) -> Table:
    return Table(name, views, *(Column(column) for column in columns.split()))


posts_view = _view(
    "posts", "post_id user_id posted_at day text keywords status topic_id probability quoted"
)
post_topics_view = _view("post_topics", "post_id rank topic_id probability")
failed_posts_view = _view("failed_posts", "post_id cause")
rejections_view = _view("rejections", "source place reason record")
topics_view = _view("topics", "topic_id name words posts first_at last_at retired")
topic_changes_view = _view("topic_changes", "topic_id kind other_topic_id changed_at")
topic_words_view = _view("topic_words", "topic_id rank word weight")
topic_days_view = _view("topic_days", "topic_id day posts share")
user_tag_history_view = _view("user_tag_history", "user_id day tag topic_id weight posts")
user_tags_view = _view("user_tags", "user_id rank tag weight")
user_topics_view = _view("user_topics", "user_id topic_id share")
user_influences_view = _view("user_influences", "user_id other_user_id share")
user_links_view = _view("user_links", "user_id other_user_id relation weight")
events_view = _view(
    "events",
    "event_id name words topic_id started_at detected_at peak_day ended_at posts authors",
)
event_posts_view = _view("event_posts", "event_id post_id")
watches_view = _view("watches", "name words exclude_words")
watch_posts_view = _view("watch_posts", "name post_id")
alerts_view = _view("alerts", "alert_id kind name event_id raised_at")
faded_interest_view = _view("faded_interest", " ".join([*interest.c.keys(), "factor"]))
