"""All files here are synthetic, in the layouts that collectors and people write."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime

import openpyxl
import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stmstore import InputError, KeywordExtractor, Post, Store, read_posts
from stmstore.inputs.times import read_time

from helpers import POSTS, column, json_lines
from views import dump

HEADER = ["id", "user", "time", "text"]
ROWS = [
    ["4900000000000001", "小明", "2021-03-25 09:05:00", '今天的火锅, "真的"\n很好吃'],
    ["4900000000000002", "小红", "2021-04-03 10:00:00", "新出的相机夜景很强"],
]
CLEAN = [(i, user, datetime.fromisoformat(time), text) for i, user, time, text in ROWS]


def table(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def records(**options):
    return [json.dumps(dict(zip(HEADER, row, strict=True)), **options) for row in ROWS]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_posts(tmp_path / name, **options))

    return read


def essentials(posts):
    return [(str(p.id), p.user, p.time, p.text) for p in posts]


SAVED = {
    "plain.csv": table(),
    **{f"{name}.csv": table().encode(name) for name in ("gbk", "utf-8-sig", "utf-16", "utf-16-le")},
    "unicode text.txt": table(delimiter="\t").encode("utf-16"),
    "semicolons.csv": "sep=;\n" + table(delimiter=";"),
    "pipes.CSV": table(delimiter="|", lineterminator="\r", quoting=csv.QUOTE_ALL),
    "titled.csv": table([["微博导出", ""], [], HEADER, ROWS[0], ["", "", "", ""], HEADER, ROWS[1]]),
    "chinese.csv": table([["微博ID", "作者", "发布时间", "内容", "点赞"], *ROWS]),
    "shouting.csv": table([["Post ID", " USER_ID", "Created At", "Content "], *ROWS]),
    "day first.csv": table()
    .replace("2021-03-25", "25/03/2021")
    .replace("2021-04-03", "03/04/2021"),
    "two time columns.csv": table(
        [["id", "user", "date", "time", "text"], *([*r[:2], *r[2].split(), r[3]] for r in ROWS)]
    ),
    "guarded ids.csv": table([HEADER, *([f'="{r[0]}"', *r[1:]] for r in ROWS)]),
    "zipped.csv.gz": gzip.compress(table().encode("gbk")),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(records()),
    "gbk.jsonl": "\n".join(records(ensure_ascii=False)).encode("gbk"),
    "lines.json": "\n".join(records()),
    "pretty.jsonl": "\n".join(records(indent=2)),
    "array.json": f"[{','.join(records(indent=1))}]".encode("utf-16"),
    "wrapped.json": f'{{"count": 2, "data": {{"list": [{",".join(records())}]}}}}',
    "no suffix": "\n".join(records()),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(read, name):
    assert essentials(read(name, SAVED[name])) == CLEAN


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["说明"])
    sheet = book.create_sheet("posts")
    for row in rows:
        sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_spreadsheets_parquet_and_frames(read, tmp_path):
    assert essentials(read("a.xlsx", workbook([["导出"], [], HEADER, *CLEAN]))) == CLEAN
    frame = pandas.DataFrame(CLEAN, columns=HEADER)
    assert essentials(read("a.parquet", frame.to_parquet())) == CLEAN
    for table_of_posts in (frame, frame.set_index("id"), polars.from_pandas(frame)):
        assert essentials(read_posts(table_of_posts)) == CLEAN


def test_missing_values_in_a_frame(store):
    frame = pandas.DataFrame(
        {
            "正文": ["火锅", None, "火锅"],
            "user_id": [7, 8, None],
            "time": pandas.to_datetime(["2024-05-01", None, None]),
        }
    )
    assert [str(rejection) for rejection in store.ingest(frame).rejections] == [
        "row:2: the post has no text"
    ]
    assert store.sql("SELECT user_id FROM posts") == [("7",), (None,)]


def test_ids_that_excel_rounded_are_rejected(read, store):
    report = store.ingest(
        read("a.xlsx", workbook([["id", "text"], [4.90000000000001e15, "火锅"], [12, "烧烤"]]))
    )
    assert (report.accepted, report.rejections[0].place.split(":", 1)[1]) == (1, "posts:2")
    assert "rounded" in report.rejections[0].reason


def test_plain_text_repeats_count_and_a_second_import_adds_nothing(store, tmp_path):
    (tmp_path / "a.txt").write_text("[doge]火锅, 好吃\n\n内容\n内容\n", encoding="gbk")
    assert (
        store.ingest(tmp_path / "a.txt").accepted,
        store.ingest(tmp_path / "a.txt").accepted,
    ) == (3, 0)


def test_files_are_learned_in_time_order_however_they_are_ordered(tmp_path):
    posts, views = POSTS[::5], []
    for name, files in {
        "sorted": [posts],
        "messy": [[posts[3], *posts[:500:-1]], posts[500:3:-1] + posts[:3]],
    }.items():
        (tmp_path / name).mkdir()
        for number, part in enumerate(files):
            (tmp_path / name / f"{number}.jsonl").write_text(json_lines(part), encoding="utf-8")
        with Store.open(tmp_path / f"{name}-store", topics=8, window=300) as store:
            assert (
                store.ingest(tmp_path / name).accepted,
                store.ingest(tmp_path / name).accepted,
            ) == (1000, 0)
            views.append([dump(store)[view] for view in ("posts", "topics", "user_tag_history")])
    assert views[0] == views[1]


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.csv", "text,time\n火锅,今天06:09\n好,\n", 2, "relative"),
        ("a.csv", "text,time\n好,\n火锅,21秒前\n", 3, "relative"),
        ("a.csv", "text,time\n火锅,北京\n好,\n", 2, "not a date"),
        ("a.csv", "text,time\n火锅,03/04/2021\n好,\n", 2, "--date-order"),
        ("a.csv", "text,id\n火锅,好吃,1\n好,2\n", 2, "3 cells"),
        ("a.csv", 'id,text,user\n1,"火锅,u,x\n2,好,u\n', 2, "not closed"),
        ("a.jsonl", '{"text": "火锅\n{"text": "好"}', 1, "not valid JSON"),
        ("a.jsonl", '{"text": "好"}\n{"id": 1}', 2, "no text"),
        ("a.jsonl", '{"text": "好"}\n' + "[" * 100_000 + "1", 2, "nested"),
        ("a.json", '[{"text": "好"},\n{"text": "火', 2, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_is_named_and_its_neighbours_are_kept(read, name, content, line, cause):
    found = read(name, content)
    (rejection,) = (item for item in found if not isinstance(item, Post))
    assert [item.text for item in found if isinstance(item, Post)] == ["好"]
    assert rejection.place.endswith(f"{name}:{line}")
    assert cause in rejection.reason


def test_half_an_emoji_and_nan_in_json(read, store):
    assert (
        store.ingest(read("a.jsonl", '{"text": "好吃\\ud83d\\u0000", "user": NaN}')).accepted == 1
    )
    assert store.sql("SELECT text, user_id FROM posts") == [("好吃", None)]


def test_a_cut_gzip_keeps_what_came_before(read):
    *posts, rejection = read("a.jsonl.gz", gzip.compress(json_lines(POSTS).encode())[:-2000])
    assert len(posts) > 4000
    assert "cut short" in rejection.reason


def test_columns_that_need_naming(read):
    with pytest.raises(InputError, match="'text' and 'content'; name one with --text-column"):
        read("a.csv", "text,content\na,b\n")
    with pytest.raises(InputError, match="among foo, bar; name it with --text-column"):
        read("a.csv", "foo,bar\na,b\n")
    with pytest.raises(InputError, match="no column 'who' for --user-column"):
        read("a.csv", "text,bar\na,b\n", user_column="who")
    (post,) = read(
        "a.csv",
        "foo,bar,when\na,b,03/04/2021\n",
        text_column="bar",
        user_column="FOO",
        time_column="when",
        date_order="dmy",
    )
    assert (post.text, post.user, post.time) == ("b", "a", datetime(2021, 4, 3))


LOCAL, WORLD, CLASSIC = (
    "2021-05-01 08:30:00",
    "2021-05-01T00:30:00.000Z",
    "Sat May 01 00:30:00 +0000 2021",
)
CRAWLER = (
    "id,bid,正文,头条文章url,原始图片url,视频url,位置,日期,完整日期,是否原创,源用户id,源微博正文\n"
)
COLLECTED = {
    "weibo-crawler": (
        "7.csv",
        f"\ufeff{CRAWLER}1\t,Ab,火锅,,,,,2021-05-01,{LOCAL},False,8,原文\n",
        "8",
    ),
    "weibo-crawler, shifted and short": (
        "7.csv",
        f"{CRAWLER}1\t,Ab,火锅,,,,,北京,2021-05-01,{LOCAL},True\n",
        None,
    ),
    "weibo-crawler JSON": (
        "a.json",
        {
            "user": {"id": "7"},
            "weibo": [
                {
                    "id": 1,
                    "bid": "Ab",
                    "text": "火锅",
                    "user_id": 7,
                    "screen_name": "n",
                    "created_at": "2021-05-01",
                    "full_created_at": LOCAL,
                    "retweet": {"user_id": 8},
                }
            ],
        },
        "8",
    ),
    "weibo-search": (
        "a.csv",
        "id,bid,user_id,用户昵称,微博正文,发布时间,retweet_id\n"
        "2,Ac,8,m,原文,,\n1,Ab,7,n,火锅,2021-05-01 08:30,2\n",
        "8",
    ),
    "weiboSpider": (
        "7.csv",
        "微博id,微博正文,头条文章url,发布时间\n" * 2 + "1,火锅,无,2021-05-01 08:30\n",
        None,
    ),
    "weiboSpider JSON": (
        "a.json",
        {
            "user": {"id": "7", "nickname": "n"},
            "weibo": [
                {
                    "id": "1",
                    "user_id": "",
                    "content": "火锅",
                    "publish_time": LOCAL,
                    "publish_tool": "",
                }
            ],
        },
        None,
    ),
    "WeiboSpider": (
        "a.jsonl",
        {
            "_id": "1",
            "mblogid": "Ab",
            "content": "火锅",
            "created_at": LOCAL,
            "user": {"_id": "7"},
            "crawl_time": 1,
        },
        None,
    ),
    "MediaCrawler": (
        "a.json",
        [
            {
                "note_id": "1",
                "content": "火锅",
                "create_time": 1619857800,
                "create_date_time": LOCAL + "+08:00",
                "creator_hash": "7",
            }
        ],
        None,
    ),
    "MediaCrawler comments": (
        "a.csv",
        f"comment_id,note_id,content,create_date_time,user_id\n1,99,火锅,{LOCAL}+08:00,7\n",
        None,
    ),
    "Twitter v1.1": (
        "a.jsonl",
        {
            "id": 0.0,
            "id_str": "1",
            "text": "火…",
            "extended_tweet": {"full_text": "火锅"},
            "created_at": CLASSIC,
            "user": {"id_str": "7"},
            "retweeted_status": {"user": {"id_str": "8"}},
        },
        "8",
    ),
    "twarc page": (
        "a.jsonl",
        {
            "data": [
                {
                    "id": "1",
                    "text": "火锅",
                    "author_id": "7",
                    "created_at": WORLD,
                    "referenced_tweets": [{"id": "2"}],
                }
            ],
            "includes": {"tweets": [{"id": "2", "author_id": "8"}]},
        },
        "8",
    ),
    "twarc flat": (
        "a.jsonl",
        {
            "id": "1",
            "text": "火锅",
            "author_id": "7",
            "created_at": WORLD,
            "in_reply_to_user_id": "8",
        },
        "8",
    ),
    "twarc-csv": (
        "a.csv",
        f"id,referenced_tweets.retweeted.id,author_id,retweeted_user_id,created_at,text\n1,2,7,8,{WORLD},火锅\n",
        "8",
    ),
    "snscrape": (
        "a.jsonl",
        {
            "_type": "Tweet",
            "id": 1,
            "date": WORLD,
            "rawContent": "火锅",
            "user": {"id": 7},
            "retweetedTweet": None,
            "quotedTweet": {"user": {"id": 8}},
        },
        "8",
    ),
    "snscrape Weibo": (
        "a.jsonl",
        {
            "_type": "Post",
            "id": "1",
            "createdAt": "Sat May 01 08:30:00 +0800 2021",
            "text": "火锅",
            "user": {"uid": 7},
        },
        None,
    ),
    "Mastodon": (
        "a.json",
        [
            {
                "id": "1",
                "content": "",
                "spoiler_text": "",
                "created_at": WORLD,
                "account": {"id": "7"},
                "reblog": {"content": "<p>火<span>锅</span></p>", "account": {"id": "8"}},
            }
        ],
        "8",
    ),
    "WeiboSpider comments": (
        "a.jsonl",
        {
            "_id": 1,
            "content": "火锅",
            "created_at": LOCAL,
            "comment_user": {"_id": "7", "nick_name": "n"},
            "reply_comment": {"user": {"_id": "8"}},
        },
        "8",
    ),
    "twarc json2csv": (
        "a.csv",
        "id,created_at,parsed_created_at,user_screen_name,text,in_reply_to_user_id,"
        "retweet_or_quote_user_id,user_id\n"
        "1,Sat May 01 00:30:00 +0000 2021,2021-05-01 00:30:00+00:00,n,火锅,8,,7\n",
        "8",
    ),
    "Bluesky Jetstream": (
        "a.jsonl",
        {
            "did": "7",
            "time_us": 1619829001000000,
            "commit": {"cid": "1", "record": {"text": "火锅", "createdAt": "2021-05-01T00:30:00Z"}},
        },
        None,
    ),
}


@pytest.mark.parametrize("collector", COLLECTED)
def test_collectors_need_no_options(read, store, collector):
    name, content, answered = COLLECTED[collector]
    assert (
        store.ingest(
            read(name, content if isinstance(content, str) else json.dumps(content))
        ).rejected
        == 0
    )
    assert store.sql("SELECT user_id, posted_at, text FROM posts WHERE post_id = '1'") == [
        ("7", "2021-05-01T00:30:00Z", "火锅")
    ]
    assert column(store, "SELECT other_user_id FROM user_links WHERE user_id = '7'") == [
        answered
    ] * bool(answered)


def test_weibo_ids_in_base_62_become_numbers(read):
    (post,) = read("7.csv", "微博id,微博正文,头条文章url\nz0JH2lOMb,火锅,\n")
    assert post.id == "3501756485200075"


def test_a_mention_ends_where_the_collector_says(read, store):
    store.ingest(read("a.csv", "id,bid,user_id,微博正文,艾特用户\n1,Ab,7,@小明今天的火锅,小明\n"))
    assert column(store, "SELECT keywords FROM posts") == ['["火锅"]']


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_word_lists(tmp_path, encoding):
    (tmp_path / "words.txt").write_text(
        "火锅烧烤 10 n\r\n\r\nmachine learning\r\n相机镜头\t5\r\n", encoding=encoding
    )
    found = KeywordExtractor(user_words=tmp_path / "words.txt").transform(
        ["火锅烧烤 machine learning 相机镜头"]
    )
    assert found == [["火锅烧烤", "machine learning", "相机镜头"]]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Fri Jan 15 08:36:13 +0800 2021", "2021-01-15T08:36:13+08:00"),
        ("Fri, 15 Jan 2021 08:36:13 GMT", "2021-01-15T08:36:13+00:00"),
        ("2019年02月04日 10:48", "2019-02-04T10:48:00"),
        ("2021/5/1 9:05", "2021-05-01T09:05:00"),
        ("2021/5/1 下午 9:05:07", "2021-05-01T21:05:07"),
        ("5/21/2021 12:05 AM", "2021-05-21T00:05:00"),
        ("1-May-21", "2021-05-01T00:00:00"),
        ("May 1, 2021 9:05 PM", "2021-05-01T21:05:00"),
        ("2021-05-01 09:05:00 UTC", "2021-05-01T09:05:00+00:00"),
        (1619829000, "2021-05-01T00:30:00+00:00"),
        ("1619829000000", "2021-05-01T00:30:00+00:00"),
        ("20210501", "2021-05-01T00:00:00"),
        (44317.5, "2021-05-01T12:00:00"),
    ],
)
def test_times(written, expected):
    assert read_time(written).isoformat() == expected


@given(
    st.text()
    | st.text("0123456789-/:. T+年月日pm")
    | st.floats()
    | st.integers()
    | st.from_regex(r"Fri \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{1,9}")
)
def test_any_value_is_a_time_or_a_clear_rejection(value):
    try:
        outcome = read_time(value).replace(tzinfo=UTC).year
    except ValueError as error:
        outcome = str(error)
    assert 1900 <= outcome < 2200 if isinstance(outcome, int) else outcome.startswith("time ")


def test_a_post_that_is_only_tokens_has_empty_text(tmp_path):
    (tmp_path / "split.jsonl").write_text('{"tokens": ["hot", "pot"]}\n')
    assert [(post.text, post.tokens) for post in read_posts(tmp_path / "split.jsonl")] == [
        ("", ["hot", "pot"])
    ]


def test_one_cut_character_spoils_only_its_record_of_a_one_line_document(read):
    posts = [{"text": f"火锅{number}"} for number in range(30)] + [{"text": "cut “"}]
    content = json.dumps(posts, ensure_ascii=False).encode().replace("“".encode(), b"\xe2\x80")
    *good, bad = read("a.json", content)
    assert [post.text for post in good] == [post["text"] for post in posts[:-1]]
    assert "not valid utf-8" in bad.reason


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Sat May 01 09:30:00 CST+0800 2021", "2021-05-01T09:30:00+08:00"),
        ("1 May 2021 09:30 EST-05:00", "2021-05-01T09:30:00-05:00"),
        ("15-Jan-70", "1970-01-15T00:00:00"),
        ("15-JAN-2021", "2021-01-15T00:00:00"),
        ("15-JAN-21 10:00", "2021-01-15T10:00:00"),
    ],
)
def test_english_times_keep_their_sign_and_century(written, meant):
    assert read_time(written).isoformat() == meant


def test_a_point_after_the_hour_is_refused():
    with pytest.raises(ValueError, match="write it as 09:30"):
        read_time("2021-05-01 09.30")
