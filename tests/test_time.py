"""Times are read right or refused, and only the times that posts carry move the stream's clock."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from stmstore import Post, Store, read_posts
from stmstore.storage import clock

from helpers import POSTS, column, planted, write


@pytest.mark.parametrize(
    ("written", "local"),
    [
        (202105010930, "2021-05-01 09:30"),
        ("2021050109", "2021-05-01 09:00"),
        (Decimal(1619829000), "2021-05-01 08:30"),
        ("31/12/99", "1999-12-31 00:00"),
        ("1-May-99", "1999-05-01 00:00"),
        ("21年5月1日 9:30", "2021-05-01 09:30"),
        ("Fri Jan 15 08:36:00 CST 2021", "2021-01-15 08:36"),
        ("Fri Jan 15 08:36:00 JST 2021", "2021-01-15 07:36"),
        ("Fri, 15 Jan 2021 08:36:00 -05:00", "2021-01-15 21:36"),
        ("Fri Jan 15 2021 08:36:00 GMT+0900 (日本标准时间)", "2021-01-15 07:36"),
        ("Fri, 15 Jan 2021 8:36 PM", "2021-01-15 20:36"),
        ("2021年5月1日 中午1:10", "2021-05-01 13:10"),
        ("2021年5月1日 中午11:40", "2021-05-01 11:40"),
        ("2021年5月1日 晚上12:30", "2021-05-02 00:30"),
        ("2021-05-01 24:00", "2021-05-02 00:00"),
        ("24-05-01 09:30", "--date-order"),
        ("Fri Jan 15 08:36:00 IST 2021", "one of several"),
        ("15 Jan 2021 10:00 XYZ", "unknown"),
        ("May 2021", "no day"),
        ("May 5", "no year"),
        (637554834000000000, "neither"),
    ],
)
def test_a_time_in_a_shanghai_store(tmp_path, written, local):
    with Store.open(tmp_path, timezone="Asia/Shanghai") as store:
        report = store.submit(Post("火锅", time=written))
        found = column(store, "SELECT strftime('%Y-%m-%d %H:%M', posted_at, '+8 hours') FROM posts")
        assert found == [local] if local[0].isdigit() else local in report.rejections[0].reason


@pytest.mark.parametrize(
    ("proof", "expected"), [("99/05/31", "2024-05-01"), ("31/05/99", "2001-05-24")]
)
def test_another_row_settles_a_two_digit_year(tmp_path, proof, expected):
    first, _ = read_posts(write(tmp_path / "a.csv", f"text,time\na,24/05/01\nb,{proof}\n"))
    assert first.time.date().isoformat() == expected


def present(store):
    return (
        store.status().today,
        store.rising(),
        store.user_tags("用户01"),
        [t.words for t in sorted(store.topics())],
    )


@pytest.mark.parametrize("day", [None, "2099-01-01", "2012-03-01", "2024-01-20"])
def test_posts_from_outside_the_present_leave_it_as_it_was(filled, day):
    before, inferred = present(filled), filled.infer("相机的镜头")
    assert before[1]
    outsiders = [{**post, "text": f"{post['text']} 火锅"} for post in planted("xy", 3000, day=day)]
    assert filled.ingest(outsiders).accepted == 3000
    today, rising, tags, words = present(filled)
    assert (today, tags, words) == (before[0], before[2], before[3])
    assert {surge.name for surge in rising} >= {surge.name for surge in before[1][:3]}
    assert not [surge for surge in rising if surge.name == "火锅" or surge.name[0] in "xy"]
    assert (filled.infer("相机的镜头"), filled.status().labelled) == (inferred, len(POSTS) + 3000)
    filled.forget(user="用户02")
    assert "镜头" in filled.infer("相机的镜头")[0].words
    assert filled.check().ok


@pytest.mark.parametrize("time", [None, "2099-01-01"])
def test_odd_times_within_an_import(store, time):
    store.ingest(
        [
            Post(p.text, p.id, p.user, time=time if n % 50 == 7 else p.time)
            for n, p in enumerate(POSTS)
        ]
    )
    assert store.status().today == "2024-06-28"
    assert "月球" in [surge.name for surge in store.rising(days=5)]
    assert store.user_tags("用户01")[0].weight > 0.1


def test_tags_from_the_future_do_not_count_yet(filled):
    filled.ingest(
        [Post(f"火锅 zeppelin {n}", user="用户01", time="2099-01-01") for n in range(100)]
    )
    assert "zeppelin" not in dict(filled.user_tags("用户01", limit=60))


def test_a_young_store_learns_an_archive_and_keeps_its_present(store):
    store.ingest(planted("ab", 300, day="2024-05-01"))
    store.ingest(planted("xy", 3000, day="2012-01-01"))
    assert (store.status().today, store.rising()) == ("2024-05-01", [])
    assert len({result.topic_id for result in store.infer([f"{s}w1 {s}w2" for s in "abxy"])}) == 4


def test_a_stream_without_times_goes_by_arrival(store):
    store.ingest(planted("ab", 100, day=None))
    assert store.status().today == datetime.now(UTC).date().isoformat()


def test_an_app_that_never_gives_times_takes_over_from_the_archive_that_seeded_it(
    filled, monkeypatch
):
    real = clock.real_day()
    for days_ago in (2, 1, 0):
        assert filled.status().today == "2024-06-28"
        monkeypatch.setattr(clock, "real_day", lambda days_ago=days_ago: real - days_ago)
        filled.ingest(planted("z", 100, day=None, first=100 * days_ago))
    assert filled.status().today >= (datetime.now(UTC) - timedelta(1)).date().isoformat()
    assert filled.infer("zw1 zw2")[0].topic_id is not None
