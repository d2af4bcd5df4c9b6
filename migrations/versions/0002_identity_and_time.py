"""Tell posts with one id apart, keep the stream's clock, and remember what could not be stored."""

from alembic import op

revision = "0002"
down_revision = "0001"

STATEMENTS = [
    # 0 unrecorded, 1 carried, 2 arrival, 3 missing, 4 future, 5 archive. Up to 2, it sets the
    # clock.
    "ALTER TABLE post ADD COLUMN dating INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE post ADD COLUMN origin INTEGER",
    "ALTER TABLE post ADD COLUMN via_inbox INTEGER NOT NULL DEFAULT 0",
    "UPDATE post SET dating = 4 WHERE posted_at >= date('now', '+2 days')",
    # A post with no time got that of its call, which is rarely a whole minute, and is never older
    # than version 0.1.0. If it had no id either, it got 26 hex digits.
    """UPDATE post SET dating = 3 WHERE dating = 0 AND posted_at >= '2026' AND (
        length(post_id) = 26 AND post_id NOT GLOB '*[^0-9a-f]*' OR posted_at IN (
            SELECT posted_at FROM post WHERE posted_at >= '2026' AND posted_at NOT LIKE '%:00Z'
            GROUP BY 1 HAVING count(*) >= 10
        )
    )""",
    "CREATE TABLE content (key INTEGER PRIMARY KEY)",
    "CREATE TABLE origin (id INTEGER PRIMARY KEY, path INTEGER NOT NULL, opening INTEGER NOT NULL)",
    "CREATE INDEX origin_by_path ON origin (path)",
    "CREATE INDEX origin_by_opening ON origin (opening)",
    "ALTER TABLE gone ADD COLUMN text_hash INTEGER",
    "ALTER TABLE gone ADD COLUMN author_hash INTEGER",
    "ALTER TABLE gone ADD COLUMN posted_at TEXT",
    "ALTER TABLE gone ADD COLUMN dating INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE gone ADD COLUMN origin INTEGER",
    "ALTER TABLE gone ADD COLUMN author TEXT",
    "ALTER TABLE gone ADD COLUMN forgotten INTEGER NOT NULL DEFAULT 0",
    # A pruned post's tags still say whose it was.
    """UPDATE gone SET author = tagged.user_id
    FROM (SELECT post, user_id FROM interest) AS tagged WHERE tagged.post = gone.post""",
    "CREATE TABLE pruned_word (word TEXT, post INTEGER, PRIMARY KEY (word, post)) WITHOUT ROWID",
    "CREATE TABLE forgotten_name (name_hash INTEGER PRIMARY KEY, until INTEGER NOT NULL)",
    """CREATE TABLE calendar (
        day TEXT PRIMARY KEY, on_clock INTEGER NOT NULL, off_clock INTEGER NOT NULL
    ) WITHOUT ROWID""",
    """INSERT INTO calendar
    SELECT day, iif(day < date('now', '+2 days'), posts, 0),
        iif(day < date('now', '+2 days'), 0, posts)
    FROM topic_day WHERE topic = 0""",
    """UPDATE calendar SET on_clock = max(on_clock - untimed, 0), off_clock = off_clock + untimed
    FROM (
        SELECT day AS arrival, count(*) AS untimed
        FROM post WHERE dating = 3 AND state = 1 GROUP BY 1
    ) WHERE day = arrival""",
    "ALTER TABLE batch ADD COLUMN unlearned BLOB",
    """CREATE TABLE rejection (
        id INTEGER PRIMARY KEY,
        digest INTEGER NOT NULL UNIQUE,
        -- `forget` sets the rest to null, so that reading the row again does not bring it back.
        source TEXT, place TEXT, reason TEXT, record TEXT, post_id TEXT, user_id TEXT
    )""",
    """CREATE VIEW rejections AS
    SELECT source, place, reason, record FROM rejection WHERE reason IS NOT NULL""",
    # The model's arrays have changed, so it is rebuilt from the posts when it is next needed.
    "DELETE FROM checkpoint",
    """UPDATE meta SET value = json_set(
        value,
        '$.epoch', json_extract(value, '$.epoch') + 1,
        '$.mature', json(iif(
            json_extract(value, '$.settled') >= min(
                16000, (SELECT json_extract(value, '$.window') FROM meta WHERE key = 'settings')
            ) OR json_extract(value, '$.seen') >= 16000,
            'true', 'false'
        ))
    ) WHERE key = 'progress'
    """,
]


def upgrade() -> None:
    for statement in STATEMENTS:
        op.get_bind().exec_driver_sql(statement)
