import random

import pytest

from stmstore import Post, SettingsError, Store, UserGraphTopicModel
from stmstore.synthetic import SUBJECTS

from helpers import chatter, cli, column, day


def share_of(tags, subject):
    return sum(tag in SUBJECTS[subject] or subject in tag for tag, _ in tags) / len(tags)


def odds(weight):
    return weight / (1 - weight)


def test_tags_follow_a_change_of_interest(filled):
    assert share_of(filled.user_tags("用户01", at="2024-03-15", limit=5), "美食") >= 0.8
    assert share_of(filled.user_tags("用户01", at="2024-03-15"), "摄影") == 0
    assert share_of(filled.user_tags("用户01"), "摄影") >= 0.3
    assert filled.user_tags("用户01", at="2023-01-01") == filled.user_tags("nobody") == []
    assert filled.user_tags("用户01", at=filled.status().today) == filled.user_tags("用户01")


def test_weights_halve_with_the_streams_own_time(tmp_path):
    with Store.open(tmp_path, half_life=10) as store:
        store.ingest(
            [
                Post("火锅", user="a", time="2020-01-01"),
                *(Post("相机", id=n, time="2020-01-21") for n in range(3)),
            ]
        )
        store.ingest([Post("相机", time="2099-01-01")])
        assert store.status().today == "2020-01-21"
        (now,), (then,) = store.user_tags("a"), store.user_tags("a", at="2020-01-01")
        assert odds(now.weight) == pytest.approx(odds(then.weight) / 4)


def test_a_hashtag_beats_its_fragments_and_a_name_is_no_tag(filled):
    filled.ingest(
        Post(f"#流浪地球计划# {word} alice", user="7", user_name="Alice", time=f"2024-06-{n + 10}")
        for n, word in enumerate("票房 剧情 特效 配乐".split())
    )
    tags = [tag for tag, _ in filled.user_tags("alice")]
    assert tags[0] == "流浪地球计划"
    assert not {"流浪", "地球", "计划", "alice"} & set(tags)


def test_a_lasting_interest_beats_a_craze_and_filler_is_no_tag(filled):
    weekly = [Post("晚上打开围棋", user="a", time=day(7 * week)) for week in range(8)]
    craze = [Post(f"滑板 own{n}", user="a", time=day(56)) for n in range(12)]
    filled.ingest(weekly + craze)
    tags = filled.user_tags("a")
    assert [tag for tag, _ in tags] == ["围棋", "滑板"]
    assert 0 < tags[1].weight < tags[0].weight < 1


def test_a_user_who_never_repeats_a_word_has_no_tags(filled):
    filled.ingest(Post(f"one{n} two{n}", user="a", time=day(n)) for n in range(40))
    assert filled.user_tags("a") == []


def test_two_forms_of_a_word_are_one_tag(store):
    posts = list(chatter(5))
    for number, post in enumerate(post for post in posts if post["id"].startswith("sa")):
        post["text"] += " veteran" if number % 3 else " veterans"
    store.ingest(posts)
    tags = set(column(store, "SELECT tag FROM user_tag_history WHERE tag LIKE 'veteran%'"))
    assert tags == {"veteran"}


def test_a_users_topics_have_names(filled):
    names = {topic.id: topic.name for topic in filled.topics()}
    topics = filled.user_topics("用户01", limit=3)
    assert [name for _, name, _ in topics] == [names[topic_id] for topic_id, _, _ in topics]
    assert topics[0].share > topics[2].share > 0
    assert topics[0].name in cli("tags", filled.path, "用户01").stdout


def test_an_account_with_two_posts_is_not_offered_as_similar(filled):
    filled.ingest(Post("相机 镜头 夜景", user="stray", time=f"2024-06-2{n}") for n in range(2))
    assert "stray" not in [user for user, _ in filled.similar_users("用户01", limit=100)]


def test_no_tag_is_part_of_another(filled):
    for user in column(filled, "SELECT DISTINCT user_id FROM posts"):
        tags = [tag for tag, _ in filled.user_tags(user)]
        assert not [(a, b) for a in tags for b in tags if a != b and a in b]


def test_similar_users_and_hashtag_suggestions(filled):
    assert {user for user, _ in filled.similar_users("用户01", limit=4)} == {
        "用户09",
        "用户17",
        "用户25",
        "用户33",
    }
    assert filled.similar_users("nobody") == []
    assert filled.suggest_hashtags("相机的镜头和光圈")[0].hashtag == "摄影日记"
    assert filled.suggest_hashtags("", user="用户02")[0].hashtag == "足球日记"


@pytest.mark.parametrize("model", ["joint", "ugtm"])
def test_links_come_from_posts_and_from_the_app(tmp_path, model):
    with Store.open(tmp_path, model=model) as store:
        store.ingest(
            [Post("#火锅# 好吃 @小明", user="1"), Post("转发微博", user="3", reply_to_user="1")]
        )
        store.ingest([Post("#火锅# 烧烤", user="2", user_name="小明")])
        store.add_links([("1", "4", 2.5)])
        rows = store.sql("SELECT other_user_id, relation FROM user_links WHERE user_id = '1'")
        assert sorted(rows) == [("2", "hashtag"), ("2", "mention"), ("3", "reply"), ("4", "follow")]
        assert store.sql("SELECT weight FROM user_links WHERE user_id = '4'") == [(2.5,)]
        store.ingest([Post("火锅 啤酒", user="1"), "没有作者的火锅"])
        assert store.check().ok
        if model == "ugtm":
            assert sum(share for _, share in store.influences("1")) == pytest.approx(1, abs=0.01)
            assert {"1", "4"} <= {user for user, _ in store.influences("1")}
            assert store.infer(["火锅"] * 3, users=["1", "stranger", None])[1].topic_id is not None
        else:
            with pytest.raises(SettingsError, match="ugtm"):
                store.influences("1")


def test_edges_help_to_place_users_who_say_little():
    """Synthetic communities: a few members write much, and most write two short, noisy posts."""
    chance, posts = random.Random(0), []
    for user in range(600):
        home, hub = user % 6, user < 30
        for _ in range(40 if hub else 2):
            sources = [
                home if chance.random() < (0.9 if hub else 0.45) else chance.randrange(6)
                for _ in range(6 if hub else 2)
            ]
            friend = f"u{home + 6 * chance.randrange(5)}"
            posts.append(
                Post(
                    tokens=[f"c{c}w{chance.randrange(40)}" for c in sources],
                    user=f"u{user}",
                    mentions=[friend],
                )
            )
    chance.shuffle(posts)

    def placed(relations):
        model = UserGraphTopicModel(6, relations=relations).fit(posts)
        homes = [int(words[0][1]) for words in model.top_words()]
        leading = model.user_topics([f"u{user}" for user in range(30, 600)]).argmax(axis=1)
        return sum(homes[topic] == user % 6 for user, topic in enumerate(leading, 30)) / 570

    assert placed("mention") > placed({}) + 0.1
