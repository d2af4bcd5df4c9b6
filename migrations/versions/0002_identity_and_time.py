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
    """CREATE TABLE pruned_quote (
        post INTEGER PRIMARY KEY, original INTEGER, answered_hash INTEGER, words TEXT NOT NULL
    )""",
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
    "INSERT INTO status VALUES (4, 0)",
    "DROP VIEW posts",
    """CREATE VIEW posts AS
    SELECT post_id, user_id, posted_at, day, text, keywords,
        CASE state WHEN 0 THEN 'pending' WHEN 1 THEN 'labelled' WHEN 2 THEN 'no_keywords'
            WHEN 4 THEN 'no_topic' ELSE 'failed' END AS status,
        topic AS topic_id, (nullif(share1, 0) & 16383) / 10000.0 AS probability,
        json_extract(extra, '$.quoted') AS quoted
    FROM post""",
    "CREATE TABLE encoding (post INTEGER PRIMARY KEY, vector BLOB NOT NULL)",
    "ALTER TABLE topic ADD COLUMN early_words TEXT",
    """CREATE TABLE topic_change (
        id INTEGER PRIMARY KEY,
        topic INTEGER NOT NULL, kind TEXT NOT NULL, other_topic INTEGER, changed_at TEXT
    )""",
    """INSERT INTO topic_change (topic, kind, changed_at)
    SELECT topic_id, 'birth', first_at FROM topics
    UNION ALL SELECT topic_id, 'retirement', last_at FROM topics WHERE retired
    ORDER BY 3, 2, 1""",
    """CREATE VIEW topic_changes AS
    SELECT topic AS topic_id, kind, other_topic AS other_topic_id, changed_at FROM topic_change""",
    # A post with no topic now has tags, under topic 0.
    "DROP VIEW user_tag_history",
    # A Julian day and a cast spare each row the parsing of 'unixepoch' and the printing in round().
    # The groups' first key is one number, which settles most comparisons of the sort.
    """CREATE VIEW user_tag_history AS
    SELECT user_id, date(day + 2440587.5) AS day, tag, nullif(topic, 0) AS topic_id,
        CAST(sum(root * root) / 1.6769025 + 0.5 AS INTEGER) / 1e7 AS weight, count(*) AS posts
    FROM (
        SELECT user_id, day, topic, (weights >> (12 * n - 12)) & 4095 AS root,
            CASE n WHEN 1 THEN tag1 WHEN 2 THEN tag2 WHEN 3 THEN tag3 WHEN 4 THEN tag4 ELSE tag5 END
            AS tag
        FROM interest CROSS JOIN place
    ) AS used
    WHERE root > 0
    GROUP BY used.day * 4294967296 + topic, tag, user_id""",
    "DROP VIEW user_tags",
    # Of each user's 60 heaviest tags, those that neither contain nor are part of a heavier one.
    # `storage/tags.py` has the same rules, and their reasons.
    """CREATE VIEW user_tags AS
    SELECT user_id, row_number() OVER (PARTITION BY user_id ORDER BY place) AS rank, tag,
        total / (total + 2) AS weight
    FROM (
        SELECT *, replace(tag, ' ', '') AS bare, json_group_array(replace(tag, ' ', '')) OVER (
            PARTITION BY user_id ORDER BY place ROWS UNBOUNDED PRECEDING
        ) AS so_far
        FROM (
            SELECT *, row_number() OVER heaviest_first AS place,
                first_value(total) OVER heaviest_first AS most,
                sum(uses) OVER (PARTITION BY user_id) AS all_uses
            FROM (
                SELECT user_id, tag, count(*) AS uses, sum(root * root * coalesce(
                    (SELECT factor FROM fade WHERE age = max(today - day, 0)),
                    (SELECT factor FROM fade WHERE age = -1)
                )) / 16769025.0 AS total
                FROM (
                    SELECT user_id, day, today, (weights >> (12 * n - 12)) & 4095 AS root,
                        CASE n WHEN 1 THEN tag1 WHEN 2 THEN tag2 WHEN 3 THEN tag3 WHEN 4 THEN tag4
                        ELSE tag5 END AS tag
                    FROM interest CROSS JOIN clock CROSS JOIN place WHERE day <= horizon
                )
                WHERE root > 0
                GROUP BY user_id, tag
            )
            WINDOW heaviest_first AS (PARTITION BY user_id ORDER BY total DESC, tag)
        )
        WHERE place <= 60 AND total >= 0.03 * most AND (uses > 1 OR all_uses <= 25)
    )
    WHERE NOT EXISTS (
        SELECT 1 FROM json_each(so_far) AS heavier
        WHERE heavier.key < json_array_length(so_far) - 1
            AND (instr(heavier.value, bare) OR instr(bare, heavier.value))
            AND (length(bare) > 4 OR unicode(bare) > 12000)
            AND (length(heavier.value) > 4 OR unicode(heavier.value) > 12000)
    )""",
    "DROP VIEW user_topics",
    """CREATE VIEW user_topics AS
    SELECT user_id, topic AS topic_id, weight / sum(weight) OVER (PARTITION BY user_id) AS share
    FROM (
        SELECT user_id, topic, sum(factor) AS weight FROM faded_interest
        WHERE topic > 0
            AND NOT EXISTS (SELECT 1 FROM profile WHERE profile.user_id = faded_interest.user_id)
        GROUP BY user_id, topic
        UNION ALL
        SELECT user_id, CAST(entry.key AS INTEGER), entry.value
        FROM profile, json_each(topics) AS entry
    )""",
    "CREATE INDEX post_by_time ON post (posted_at) WHERE state != 0",
    "INSERT INTO sqlite_stat1 VALUES ('post', 'post_by_time', '1000000 2')",
    "ANALYZE sqlite_master",
    """CREATE TABLE event (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL, words TEXT NOT NULL, keys TEXT NOT NULL, detected_at TEXT,
        first_day INTEGER NOT NULL, last_day INTEGER NOT NULL, named_at_posts INTEGER NOT NULL,
        pruned_topic INTEGER
    )""",
    "CREATE INDEX event_by_last_day ON event (last_day)",
    # It outlasts a pruned post, so that the event keeps its size and dates.
    """CREATE TABLE event_post (
        post INTEGER PRIMARY KEY,
        event INTEGER NOT NULL, day TEXT NOT NULL, posted_at TEXT NOT NULL, author TEXT
    )""",
    "CREATE INDEX event_post_by_event ON event_post (event, day, posted_at, author)",
    """CREATE VIEW events AS
    SELECT id AS event_id, name, words,
        coalesce(pruned_topic, (
            SELECT topic FROM (
                SELECT topic FROM event_post CROSS JOIN post ON seq = event_post.post
                WHERE event_post.event = event.id AND topic IS NOT NULL LIMIT 200
            ) GROUP BY topic ORDER BY count(*) DESC, topic LIMIT 1
        )) AS topic_id,
        (SELECT min(posted_at) FROM event_post WHERE event = event.id) AS started_at,
        detected_at,
        (
            SELECT day FROM event_post WHERE event = event.id
            GROUP BY day ORDER BY count(*) DESC, day LIMIT 1
        ) AS peak_day,
        iif(
            last_day + 3 < (SELECT today FROM clock),
            (SELECT max(posted_at) FROM event_post WHERE event = event.id), NULL
        ) AS ended_at,
        (SELECT count(*) FROM event_post WHERE event = event.id) AS posts,
        (SELECT count(DISTINCT author) FROM event_post WHERE event = event.id) AS authors
    FROM event WHERE EXISTS (SELECT 1 FROM event_post WHERE event = event.id)""",
    """CREATE VIEW event_posts AS
    SELECT event AS event_id, post_id FROM event_post JOIN post ON seq = event_post.post""",
    """CREATE TABLE watch (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE, words TEXT NOT NULL, excluded TEXT NOT NULL, surged_on INTEGER
    )""",
    """CREATE TABLE watch_post (
        watch INTEGER, post INTEGER, PRIMARY KEY (watch, post)
    ) WITHOUT ROWID""",
    "CREATE VIEW watches AS SELECT name, words, excluded AS exclude_words FROM watch",
    """CREATE VIEW watch_posts AS
    SELECT name, post_id
    FROM watch JOIN watch_post ON watch_post.watch = watch.id JOIN post ON seq = watch_post.post""",
    """CREATE TABLE alert (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        watch_name TEXT, event INTEGER, raised_at TEXT NOT NULL
    )""",
    """CREATE VIEW alerts AS
    SELECT alert.id AS alert_id, iif(alert.event IS NULL, 'watch', 'event') AS kind,
        coalesce(watch_name, event.name) AS name, alert.event AS event_id, raised_at
    FROM alert LEFT JOIN event ON event.id = alert.event""",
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
