"""The first schema.

Tables keyed by user start with `era`, a post's sequence number over 16,384. A batch then writes to
one small part of the key, however many users there are, and a query by user reads a page of each era.
`interest` is read most, so its eras are four times as long. SQLite skips over a leading column only
when its statistics say that it may, so they are set here.
"""

from alembic import op

revision = "0001"
down_revision = None

TABLES = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE clock (today INTEGER NOT NULL, horizon INTEGER NOT NULL);
INSERT INTO clock VALUES (0, 1000000);
CREATE TABLE fade (age INTEGER PRIMARY KEY, factor REAL NOT NULL);
CREATE TABLE place (n INTEGER PRIMARY KEY);
INSERT INTO place VALUES (1), (2), (3), (4), (5);
CREATE TABLE status (state INTEGER PRIMARY KEY, posts INTEGER NOT NULL);
INSERT INTO status VALUES (0, 0), (1, 0), (2, 0), (3, 0);

CREATE TABLE post (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    era INTEGER NOT NULL,
    state INTEGER NOT NULL DEFAULT 0,
    topic INTEGER,
    -- Each is a topic id * 16384 + its probability * 10000, or 0.
    share1 INTEGER, share2 INTEGER, share3 INTEGER, share4 INTEGER, share5 INTEGER,
    post_id TEXT NOT NULL UNIQUE,
    user_id TEXT,
    posted_at TEXT NOT NULL,
    -- Null if it is the date of posted_at.
    local_day TEXT,
    extra TEXT,
    -- The keywords, escaped as in JSON, with tabs between them.
    words TEXT,
    text TEXT NOT NULL,
    day TEXT AS (coalesce(local_day, substr(posted_at, 1, 10))),
    keywords TEXT AS (coalesce('["' || replace(words, char(9), '","') || '"]', '[]'))
);
CREATE INDEX post_pending ON post (posted_at) WHERE state = 0;
CREATE INDEX post_by_topic ON post (topic, posted_at) WHERE topic IS NOT NULL;
CREATE INDEX post_by_user ON post (era, user_id) WHERE user_id IS NOT NULL;
CREATE TABLE failure (post INTEGER PRIMARY KEY, cause TEXT NOT NULL);
CREATE TABLE gone (id_hash TEXT PRIMARY KEY, post INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE alias (
    name TEXT PRIMARY KEY COLLATE NOCASE, user_id TEXT NOT NULL, since INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE topic (
    id INTEGER PRIMARY KEY,
    name TEXT,
    words TEXT NOT NULL DEFAULT '[]',
    weights TEXT NOT NULL DEFAULT '[]',
    posts INTEGER NOT NULL DEFAULT 0,
    retired INTEGER NOT NULL DEFAULT 0,
    pruned_first_at TEXT,
    pruned_last_at TEXT
);
-- Topic 0 holds each day's total.
CREATE TABLE topic_day (
    topic INTEGER, day TEXT, posts INTEGER NOT NULL, PRIMARY KEY (topic, day)
) WITHOUT ROWID;

CREATE TABLE interest (
    era INTEGER, user_id TEXT, post INTEGER,
    day INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    -- Twelve bits for each tag: the square root of its weight, times 4095.
    weights INTEGER NOT NULL,
    tag1 TEXT, tag2 TEXT, tag3 TEXT, tag4 TEXT, tag5 TEXT,
    PRIMARY KEY (era, user_id, post)
) WITHOUT ROWID;
-- Each edge has a row in either direction.
CREATE TABLE link (
    era INTEGER, user_id TEXT, post INTEGER, other TEXT, relation TEXT, weight REAL NOT NULL,
    PRIMARY KEY (era, user_id, post, other, relation)
) WITHOUT ROWID;
CREATE TABLE profile (user_id TEXT PRIMARY KEY, topics TEXT NOT NULL, influences TEXT NOT NULL);

CREATE TABLE batch (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    posts BLOB NOT NULL,
    horizon INTEGER NOT NULL,
    digest INTEGER NOT NULL
);
CREATE TABLE checkpoint (
    id INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER NOT NULL, folder TEXT NOT NULL, checksums TEXT NOT NULL
);

ANALYZE;
DELETE FROM sqlite_stat1;
INSERT INTO sqlite_stat1 VALUES
    ('post', 'post_by_user', '1000000 16384 10'),
    ('post', 'post_by_topic', '1000000 10000 2'),
    ('post', 'post_pending', '1000 2'),
    ('post', 'sqlite_autoindex_post_1', '1000000 1'),
    ('interest', 'interest', '1000000 65536 10 1'),
    ('link', 'link', '1000000 16384 10 2 1 1'),
    ('place', NULL, '5'),
    ('clock', NULL, '1');
ANALYZE sqlite_master
"""

VIEWS = """
CREATE VIEW posts AS
SELECT post_id, user_id, posted_at, day, text, keywords,
    CASE state WHEN 0 THEN 'pending' WHEN 1 THEN 'labelled' WHEN 2 THEN 'no_keywords' ELSE 'failed' END AS status,
    topic AS topic_id, (nullif(share1, 0) & 16383) / 10000.0 AS probability
FROM post;

CREATE VIEW post_topics AS
SELECT post_id, rank, share >> 14 AS topic_id, (share & 16383) / 10000.0 AS probability
FROM (
    SELECT post_id, n AS rank,
        CASE n WHEN 1 THEN share1 WHEN 2 THEN share2 WHEN 3 THEN share3 WHEN 4 THEN share4 ELSE share5 END AS share
    FROM post CROSS JOIN place
)
WHERE share > 0;

CREATE VIEW failed_posts AS
SELECT post_id, cause FROM failure JOIN post ON post.seq = failure.post;

CREATE VIEW topics AS
SELECT id AS topic_id,
    coalesce(name, trim(
        coalesce(json_extract(words, '$[0]'), 'topic ' || id) || ' ' || coalesce(json_extract(words, '$[1]'), '')
        || ' ' || coalesce(json_extract(words, '$[2]'), '')
    )) AS name,
    words, posts,
    coalesce(pruned_first_at, (SELECT min(posted_at) FROM post WHERE post.topic = topic.id)) AS first_at,
    coalesce((SELECT max(posted_at) FROM post WHERE post.topic = topic.id), pruned_last_at) AS last_at,
    retired
FROM topic;

CREATE VIEW topic_words AS
SELECT topic.id AS topic_id, word.key + 1 AS rank, word.value AS word,
    json_extract(weights, '$[' || word.key || ']') AS weight
FROM topic, json_each(topic.words) AS word;

CREATE VIEW topic_days AS
SELECT part.topic AS topic_id, part.day, part.posts, 1.0 * part.posts / whole.posts AS share
FROM topic_day AS part CROSS JOIN topic_day AS whole ON whole.topic = 0 AND whole.day = part.day
WHERE part.topic > 0;

CREATE VIEW faded_interest AS
SELECT interest.*, coalesce(
    (SELECT factor FROM fade WHERE age = max(today - day, 0)), (SELECT factor FROM fade WHERE age = -1)
) AS factor
FROM interest CROSS JOIN clock WHERE day <= horizon;

-- A Julian day and a cast, which spare each row the parsing of 'unixepoch' and the printing inside round().
-- The groups' first key is one number, which settles most comparisons of the sort.
CREATE VIEW user_tag_history AS
SELECT user_id, date(day + 2440587.5) AS day, tag, topic AS topic_id,
    CAST(sum(root * root) / 1.6769025 + 0.5 AS INTEGER) / 1e7 AS weight, count(*) AS posts
FROM (
    SELECT user_id, day, topic, (weights >> (12 * n - 12)) & 4095 AS root,
        CASE n WHEN 1 THEN tag1 WHEN 2 THEN tag2 WHEN 3 THEN tag3 WHEN 4 THEN tag4 ELSE tag5 END AS tag
    FROM interest CROSS JOIN place
) AS used
WHERE root > 0
GROUP BY used.day * 4294967296 + topic, tag, user_id;

-- Of each user's 60 heaviest tags, those that neither contain nor are part of a heavier one.
CREATE VIEW user_tags AS
SELECT user_id, row_number() OVER (PARTITION BY user_id ORDER BY place) AS rank, tag, weight
FROM (
    SELECT *, json_group_array(replace(tag, ' ', '')) OVER (
        PARTITION BY user_id ORDER BY place ROWS UNBOUNDED PRECEDING
    ) AS so_far, replace(tag, ' ', '') AS bare
    FROM (
        SELECT *, row_number() OVER (PARTITION BY user_id ORDER BY weight DESC, tag) AS place
        FROM (
            SELECT user_id, tag, sum(root * root * coalesce(
                (SELECT factor FROM fade WHERE age = max(today - day, 0)), (SELECT factor FROM fade WHERE age = -1)
            )) / 16769025.0 AS weight
            FROM (
                SELECT user_id, day, today, (weights >> (12 * n - 12)) & 4095 AS root,
                    CASE n WHEN 1 THEN tag1 WHEN 2 THEN tag2 WHEN 3 THEN tag3 WHEN 4 THEN tag4 ELSE tag5 END AS tag
                FROM interest CROSS JOIN clock CROSS JOIN place WHERE day <= horizon
            )
            WHERE root > 0
            GROUP BY user_id, tag
        )
    )
    WHERE place <= 60
)
WHERE NOT EXISTS (
    SELECT 1 FROM json_each(so_far) AS heavier
    WHERE heavier.key < place - 1 AND (instr(heavier.value, bare) OR instr(bare, heavier.value))
        -- A short Latin word may sit inside another by chance, as art does in party.
        AND (length(bare) > 4 OR unicode(bare) > 12000)
        AND (length(heavier.value) > 4 OR unicode(heavier.value) > 12000)
);

CREATE VIEW user_topics AS
SELECT user_id, topic AS topic_id, weight / sum(weight) OVER (PARTITION BY user_id) AS share
FROM (
    SELECT user_id, topic, sum(factor) AS weight FROM faded_interest
    WHERE NOT EXISTS (SELECT 1 FROM profile WHERE profile.user_id = faded_interest.user_id)
    GROUP BY user_id, topic
    UNION ALL
    SELECT user_id, CAST(entry.key AS INTEGER), entry.value FROM profile, json_each(topics) AS entry
);

CREATE VIEW user_influences AS
SELECT user_id, share.key AS other_user_id, share.value AS share
FROM profile, json_each(profile.influences) AS share;

CREATE VIEW user_links AS
SELECT user_id, other AS other_user_id, relation, round(sum(weight), 4) AS weight
FROM link
WHERE user_id != other
GROUP BY user_id, other, relation
"""


def upgrade() -> None:
    for statement in f"{TABLES};\n{VIEWS}".split(";\n"):
        op.get_bind().exec_driver_sql(statement)
