-- Recipes for any SQLite client. After `stmstore demo`:  sqlite3 stmstore-demo/store.db < examples/cookbook.sql

-- How a user's interests moved: their strongest tag in each month.
SELECT month, tag, round(max(weight), 2) AS weight
FROM (
    SELECT substr(day, 1, 7) AS month, tag, sum(weight) AS weight
    FROM user_tag_history WHERE user_id = '用户01' GROUP BY month, tag
)
GROUP BY month;

-- Who took up the newest topic this week, having never shown it before.
WITH newest AS (SELECT topic_id FROM topics ORDER BY first_at DESC LIMIT 1)
SELECT user_id, min(day) AS since
FROM user_tag_history JOIN newest USING (topic_id)
GROUP BY user_id
HAVING since > date((SELECT max(day) FROM topic_days), '-7 days')
ORDER BY since, user_id LIMIT 10;

-- The latest posts of the topic that a word belongs to.
SELECT posted_at, user_id, text FROM posts
WHERE topic_id = (SELECT topic_id FROM topic_words WHERE word = '台风' ORDER BY weight DESC LIMIT 1)
ORDER BY posted_at DESC LIMIT 5;

-- Each topic's busiest day.
SELECT name, day, max(topic_days.posts) AS posts FROM topic_days JOIN topics USING (topic_id) GROUP BY topic_id;

-- Posts that have a keyword.
SELECT count(*) FROM posts, json_each(keywords) WHERE value = '火锅';
