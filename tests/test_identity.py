"""Different posts are all kept, and the same post counts once. All data here is synthetic."""

import gzip
import json
import shutil

import pandas
import pytest

from stmstore import Inbox, Post, Store, evaluation

from helpers import cli, column, write


def counts(report):
    return report.accepted, report.duplicates, report.edits


@pytest.mark.parametrize("header", ["id,text", "id,text,user", "id,text,time", "id,text,user,time"])
@pytest.mark.parametrize("removal", [None, "prune"])
def test_two_files_numbered_from_one(store, tmp_path, header, removal):
    def table(subject, day):
        rows = (
            {"id": n, "text": f"{subject}{n}", "user": f"u{n}", "time": day} for n in range(1, 6)
        )
        lines = (",".join(str(row[name]) for name in header.split(",")) for row in rows)
        return write(tmp_path / f"{subject}.csv", "\n".join([header, *lines]))

    first, second = table("火锅", "2024-05-01"), table("相机", "2024-05-02")
    store.ingest(first)
    if removal:
        assert store.prune(before="2100-01-01") == 5
    report = store.ingest(second)
    assert (counts(report), report.renamed) == ((5, 0, 0), 5)
    assert [counts(store.ingest(file)) for file in (second, first)] == [(0, 5, 0)] * 2


def test_one_stock_text_on_the_same_row_of_two_files(store, tmp_path):
    for name in ("alice", "bob"):
        store.ingest(write(tmp_path / f"{name}.csv", f"id,user,text\n1,{name},好评\n"))
    assert column(store, "SELECT user_id FROM posts") == ["alice", "bob"]


def test_an_edit_counts_apart_even_of_a_post_with_a_longer_id(store, tmp_path):
    def table(*texts):
        rows = (f"1,{user},2024-05-01 09:00,{text}" for user, text in zip("ab", texts, strict=True))
        return write(tmp_path / "a.csv", "\n".join(["id,user,time,text", *rows]))

    assert counts(store.ingest(table("火锅", "相机"))) == (2, 0, 0)
    report = store.ingest(table("火锅！", "相机！"))
    assert (counts(report), len(report.conflicts)) == ((0, 0, 2), 2)
    assert column(store, "SELECT text FROM posts") == ["火锅", "相机"]
    assert "0 accepted, 0 duplicates, 2 edits, 0 rejected" in edited_on_the_command_line(
        store, tmp_path / "a.csv"
    )


def edited_on_the_command_line(store, file):
    store.close()
    return cli("ingest", store.path, file).stdout


def test_an_apps_own_id_names_one_post_unless_its_author_or_time_says_otherwise(store):
    store.ingest([Post("火锅", id=1, user="a", time="2024-05-01")])
    assert counts(store.ingest([Post("火锅", id=1, user="a", time="2024-05-02")])) == (0, 1, 0)
    assert counts(store.ingest([Post("烧烤", id=1)])) == (0, 0, 1)
    assert counts(store.ingest([Post("烧烤", id=1, user="b", time="2024-05-01")])) == (1, 0, 0)
    store.prune(before="2100-01-01")
    assert counts(store.ingest([Post("饺子", id=1, user="a", time="2024-05-01")])) == (0, 0, 1)


def test_two_collectors_spell_one_weibo_post_differently(store, tmp_path):
    store.ingest(
        write(
            tmp_path / "a.csv",
            "id,user,time,text\n4900000000000001,7,2024-05-01 09:30:12,火锅 [赞]",
        )
    )
    other = write(
        tmp_path / "b.csv", "id,user,time,text\n4900000000000001,小明,2024-05-01 09:30,火锅"
    )
    assert counts(store.ingest(other)) == (0, 0, 1)


@pytest.mark.parametrize("nothing", ["NULL", "\\N", "NaN", "None", ""])
def test_a_column_of_nulls_is_no_id_and_no_user(store, tmp_path, nothing):
    file = write(tmp_path / "a.csv", "id,user,text\n" + f"{nothing},{nothing},火锅\n" * 3)
    assert [counts(store.ingest(file)) for _ in range(2)] == [(3, 0, 0), (0, 3, 0)]
    assert column(store, "SELECT user_id FROM posts") == [None] * 3


@pytest.mark.parametrize(
    "posts",
    [
        [{"text": "好评", "time": "2024-05-01"}] * 4,
        [{"text": "好评", "created_at": "2024-05-01"}] * 4,
        pandas.DataFrame([{"text": "好评", "time": "2024-05-01"}] * 4),
        [Post("好评", user_name=name, time="2024-05-01") for name in "abcd"],
    ],
)
def test_repeats_without_ids_are_kept_once_each(store, posts):
    assert [counts(store.submit(posts)) for _ in range(2)] == [(4, 0, 0), (0, 4, 0)]


def test_spellings_of_one_instant_are_one_post(tmp_path):
    times = ["2024-05-01T09:30+08:00", "2024-05-01T01:30Z", "Apr 30 2024 8:30 PM EST", 1714527000]
    with Store.open(tmp_path / "store", timezone="Asia/Shanghai") as store:
        store.submit(write(tmp_path / "a.csv", "text,time\n火锅,2024/5/1 9:30"))
        assert [store.submit(Post("火锅", time=time)).accepted for time in times] == [0] * 4
        assert store.submit(Post("火锅", time="2024-05-01T01:30:00.5Z")).accepted == 1


def test_lines_repeat_across_daily_files_but_not_across_copies(store, tmp_path):
    days = [write(tmp_path / f"days/{day}.txt", f"好评\n物流很快\n第{day}天\n") for day in range(3)]
    assert [store.ingest(day).accepted for day in days] == [3, 3, 3]
    assert store.ingest(shutil.copytree(tmp_path / "days", tmp_path / "moved")).accepted == 0
    longer = days[1].read_text(encoding="utf-8") + "好评\n"
    assert (
        store.ingest(write(tmp_path / "grown.txt.gz", gzip.compress(longer.encode("gbk")))).accepted
        == 1
    )
    assert store.ingest(write(days[2], "新的一行\n好评\n物流很快\n第2天\n")).accepted == 1


def test_what_the_inbox_cannot_store_is_listed(store):
    store.ingest([Post("火锅", id=1)])
    Inbox(store.path).submit([Post("烧烤", id=1)])
    write(store.path / "inbox/0-cut.json", '{"posts": [["2", "", "饺')
    store.ingest([])
    damaged, edit = store.sql("SELECT * FROM rejections")
    assert (damaged.source, damaged.record) == ("inbox", '{"posts": [["2", "", "饺')
    assert json.loads(edit.record)["text"] == "烧烤"
    status = store.status()
    assert (status.rejected, status.sources["inbox"]["rejected"], status.inbox_files) == (2, 2, 0)


def test_labels_find_posts_whose_ids_were_derived(store, tmp_path):
    file = write(tmp_path / "a.csv", "text,label\n火锅,food\n火锅,food\n相机,photo\n")
    store.ingest(file)
    labels = evaluation.read_labels(file)
    assert [labels[post_id] for post_id in column(store, "SELECT post_id FROM posts")] == [
        "food",
        "food",
        "photo",
    ]
