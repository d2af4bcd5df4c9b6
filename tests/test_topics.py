import random
from collections import Counter
from itertools import pairwise

import pytest

from stmstore import Post, SettingsError, Store
from stmstore.evaluation import nmi, purity

from helpers import POSTS, column, planted, subjects_and_topics

STEADY = list("abcde")


def topics_of(store, subject):
    return set(column(store, "SELECT topic_id FROM posts WHERE post_id LIKE ?", f"{subject}-%"))


def feed(store, posts, size=200):
    posts = list(posts)
    for start in range(0, len(posts), size):
        store.ingest(posts[start : start + size])


@pytest.mark.parametrize("window", [1500, 100_000])
def test_a_steady_stream_has_no_births_and_an_event_has_one(tmp_path, window):
    with Store.open(tmp_path, topics=5, window=window) as store:
        feed(store, planted(STEADY, 4200))
        before = {topic.id for topic in store.topics(retired=True)}
        assert len(before) == 5
        assert not store.rising()
        feed(store, planted([*STEADY, "event"], 400, seed=1, first=5000, day="2024-01-02"))
        (born,) = {topic.id for topic in store.topics()} - before
        given = column(store, "SELECT topic_id FROM posts WHERE post_id LIKE 'event-%'")
        assert set(given[-30:]) == {born}
        assert (store.rising()[0].kind, store.rising()[0].topic_id) == ("topic", born)
        assert all(surge.name.startswith("event") for surge in store.rising())


def test_topics_keep_their_sizes_when_a_steady_store_comes_of_age(tmp_path):
    chance = random.Random(0)

    def chatter():
        subject, common = (
            chance.randrange(19),
            [f"w{int(chance.paretovariate(0.5)) % 3000}" for _ in range(4)],
        )
        return " ".join(common + [f"s{subject}w{chance.randrange(30)}"] * (chance.random() < 0.5))

    with Store.open(tmp_path, topics=20, window=4000) as store:
        store.ingest([Post(chatter(), time=1.7e9 + second) for second in range(8000)])
        topics = column(store, "SELECT topic_id FROM posts ORDER BY posted_at")
    sizes = [Counter(topics[start : start + 1000]) for start in range(0, 8000, 1000)]
    assert max((before - after).total() for before, after in pairwise(sizes)) < 200


def test_faded_topics_retire_whole_and_no_id_changes_meaning(tmp_path):
    with Store.open(tmp_path, topics=4, window=1000) as store:
        for era in range(6):
            feed(
                store,
                planted(
                    [f"e{era}{s}" for s in "abc"],
                    1200,
                    era,
                    first=era * 2000,
                    day=f"2024-0{era + 1}-01",
                ),
            )
        assert purity(*subjects_and_topics(store)) > 0.95
        retired = [topic for topic in store.topics(retired=True) if topic.retired]
        assert len(retired) >= 12
        assert all(topic.size and topic.words for topic in retired)
        before = store.sql("SELECT post_id, topic_id FROM posts WHERE day < '2024-06'")
        store.relabel()
        assert store.sql("SELECT post_id, topic_id FROM posts WHERE day < '2024-06'") == before


def test_late_posts_are_no_event_and_land_on_their_own_day(tmp_path):
    with Store.open(tmp_path, topics=5, window=1000) as store:
        store.ingest(planted(STEADY, 2000))
        store.ingest(planted(["old"], 60, day="2020-03-01"))
        assert not store.rising()
        assert len(store.topics()) == 5
        assert set(column(store, "SELECT status FROM posts WHERE day < '2021'")) == {"no_topic"}
        store.ingest(planted(STEADY, 60, first=5000, day="2020-03-01"))
        assert column(store, "SELECT sum(posts) FROM topic_days WHERE day = '2020-03-01'") == [60]


def test_a_store_fed_one_post_at_a_time_catches_up(tmp_path):
    posts = list(planted(STEADY, 300))
    for start in range(0, 300, 100):
        with Store.open(tmp_path, topics=5) as store:
            feed(store, posts[start : start + 100], size=1)
            score = nmi(*subjects_and_topics(store))
    assert score > 0.95


def test_mass_reposts_take_no_topic_over(tmp_path):
    with Store.open(tmp_path, topics=5) as store:
        spam = [
            {**post, "id": f"spam-{n}", "text": f"win free phone aw1 bw2 cw3 click prize code{n}"}
            for n, post in enumerate(planted(STEADY, 6000))
        ]
        real = list(planted(STEADY, 2000))
        store.ingest(post for n in range(2000) for post in (real[n], *spam[3 * n : 3 * n + 3]))
        assert len(set.union(*(topics_of(store, subject) for subject in STEADY))) == 5
        assert sum("prize" in topic.words[:5] for topic in store.topics()) <= 1
        assert not {"win", "prize", "click"} & {tag for tag, _ in store.user_tags("u1")}


def test_one_accounts_template_is_no_topic_among_many_authors(tmp_path):
    posts = list(planted(STEADY, 4000))
    for post in posts[::8]:
        post |= {"user": "brand", "text": f"{post['text']} acme official channel subscribe"}
    with Store.open(tmp_path, topics=5) as store:
        store.ingest(posts)
        assert purity(*subjects_and_topics(store)) > 0.98
        assert not any("acme" in topic.words[:10] for topic in store.topics())
        assert "acme" in column(store, "SELECT keywords FROM posts WHERE user_id = 'brand'")[-1]
        assert store.check().ok


def test_topic_words_leave_out_a_hashtag_that_two_of_them_spell(tmp_path):
    with Store.open(tmp_path, topics=2) as store:
        store.ingest(f"#新年心愿# {word}" for word in "健康 旅行 读书 减肥 考试 工作".split() * 20)
        words = {word for topic in store.topics() for word in topic.words}
        assert {"新年", "心愿"} <= words
        assert "新年心愿" not in words


def test_a_name_stays(filled):
    topic = filled.topics()[0]
    filled.rename_topic(topic.id, "我的话题")
    filled.ingest(POSTS[0].text for _ in range(50))
    filled.relabel()
    assert column(filled, "SELECT name FROM topics WHERE topic_id = ?", topic.id) == ["我的话题"]
    with pytest.raises(SettingsError, match="no topic 999"):
        filled.rename_topic(999, "x")


def test_relabel_moves_posts_and_their_tags_together(tmp_path):
    with Store.open(tmp_path, topics=5, window=1000) as store:
        store.ingest(planted(STEADY, 1500))
        store.ingest([Post("zebra okapi", id="early", user="new", time="2024-01-01")])
        (first,) = topics_of_post = column(
            store, "SELECT topic_id FROM posts WHERE post_id = 'early'"
        )
        subject = next(s for s in STEADY if topics_of(store, s) != {first})
        store.ingest(
            {**post, "user": "u1", "text": f"{post['text']} zebra okapi"}
            for post in planted([subject], 40, first=9000)
        )
        assert store.relabel() >= 1
        assert column(store, "SELECT topic_id FROM posts WHERE post_id = 'early'") != topics_of_post
        assert set(
            column(store, "SELECT topic_id FROM user_tag_history WHERE user_id = 'new'")
        ) == topics_of(store, subject)
