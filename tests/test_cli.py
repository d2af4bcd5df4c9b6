import csv
import json
import re

import pandas
import pytest

from stmstore import Post, Store

from helpers import POSTS, cli, json_lines, python


def answer(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def test_from_standard_input_to_answers(tmp_path):
    store = tmp_path / "store"
    done = cli(
        "ingest",
        store,
        "-",
        "--topics",
        8,
        "--json",
        input=json_lines(POSTS[:800]) + "oops\n",
        check=False,
    )
    assert (done.returncode, json.loads(done.stdout)["accepted"]) == (1, 800)
    assert "text=text, id=id, user=user, time=time" in done.stderr
    assert "rejected: standard input:801: not valid JSON" in done.stderr
    assert (
        sum(topic["size"] for topic in answer("topics", store))
        == answer("status", store)["labelled"]
        == 800
    )
    assert answer("tags", store, "用户01")[0].keys() == {"tag", "weight"}
    assert "镜头" in answer("infer", store, input="相机\n")[0]["words"]
    assert answer(
        "sql", store, "SELECT count(*) AS n FROM posts WHERE user_id > ? AND 1 < ?", "a", "2"
    ) == [{"n": 800}]
    assert answer("forget", store, "--post-id", POSTS[0].id) == {"forgotten": 1}
    assert answer("prune", store, "--before", "2024-01-02")["pruned"] == 27
    cli("backup", store, tmp_path / "copy")
    assert answer("check", tmp_path / "copy")["ok"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["topics"], "there is no store at"),
        (["prune", "--before", "2024-01-01"], "there is no store at"),
        (["ingest", "missing.csv"], "there is no file or folder missing.csv"),
        (["ingest", "odd.csv"], "--text-column"),
        (["ingest", "odd.csv", "--topics", "0"], "topics must be"),
        (["ingest", "odd.csv", "--encoding", "klingon"], "no encoding"),
        (["ingest", "odd.csv", "--topcs", "5"], "--topics"),
    ],
)
def test_a_failure_is_one_line_and_creates_nothing(tmp_path, arguments, message):
    (tmp_path / "odd.csv").write_text("foo,bar\n1,2\n")
    done = cli(arguments[0], "store", *arguments[1:], cwd=tmp_path, check=False)
    assert done.returncode != 0
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "store").exists()


def test_an_import_of_only_bad_posts_creates_no_store(tmp_path):
    (tmp_path / "posts.csv").write_text("text,time\nhello,soon\n")
    done = cli("ingest", "store", "posts.csv", cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout[:36]) == (1, "0 accepted, 0 duplicates, 1 rejected")
    assert not (tmp_path / "store").exists()


def test_posts_before_an_unreadable_file_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text("text\nhello\n")
    (tmp_path / "b.csv").write_text("foo,bar\n1,2\n")
    assert cli("ingest", "store", "a.csv", "b.csv", cwd=tmp_path, check=False).returncode == 1
    assert answer("status", tmp_path / "store")["posts"] == 1


def test_a_mistyped_user_gets_a_suggestion(store):
    store.ingest([Post("火锅", user="RiverSide")])
    assert "did you mean RiverSide?" in cli("tags", store.path, "@riverside").stderr


def test_posts_stay_text_in_terminals_spreadsheets_and_the_report(tmp_path):
    text = '=HYPERLINK("x") \x1b[2J 火锅</script><script>alert(1)</script>'
    with Store.open(tmp_path / "store") as store:
        store.ingest([Post(text, id="4900000000000002", user="<img src=x>")])
        page = store.report()
    facts = json.loads(re.search(r'type="application/json">([^<]*)</script>', page)[1])
    assert (facts["topics"][0]["posts"][0]["text"], facts["users"][0]["id"]) == (
        text,
        "<img src=x>",
    )
    query = ("sql", tmp_path / "store", "SELECT post_id, text, -1 AS n FROM posts")
    assert "\x1b" not in cli(*query).stdout
    for kind in ("csv", "jsonl", "parquet"):
        cli(*query, "--output", tmp_path / f"out.{kind}")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        assert list(csv.reader(file))[1] == ["4900000000000002\t", "'" + text, "-1"]
    row = {"post_id": "4900000000000002", "text": text, "n": -1}
    assert json.loads((tmp_path / "out.jsonl").read_bytes()) == row
    assert pandas.read_parquet(tmp_path / "out.parquet").to_dict("records") == [row]


def test_an_empty_store_has_a_report(store):
    assert '"topics":[]' in store.report()


def test_the_demo_can_run_twice(tmp_path):
    first, second = (cli("demo", cwd=tmp_path).stdout for _ in range(2))
    assert first == second
    assert all(part in first for part in ("synthetic", "台风", "火锅", "FROM user_tag_history"))
    assert "台风" in (tmp_path / "stmstore-demo.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("verb", [["topics"], ["tags", "用户01"], ["sql", "SELECT 1"], ["status"]])
def test_questions_load_no_sampler_or_segmenter(filled_path, verb):
    imports = python("-X", "importtime", "-m", "stmstore", verb[0], filled_path, *verb[1:]).stderr
    assert "sqlalchemy" in imports
    assert not re.search(r"\| +(numba|numpy|r?jieba|opencc|alembic)$", imports, re.MULTILINE)


def test_evaluate_and_sweep(tmp_path):
    from helpers import planted

    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text(
        "".join(
            json.dumps({**post, "label": post["id"][0]}) + "\n"
            for post in planted(list("abcd"), 600)
        )
    )
    cli("ingest", tmp_path / "store", corpus, "--topics", 4)
    scores = answer("evaluate", tmp_path / "store", "--labels", corpus, "--reference", corpus)
    assert (
        scores["nmi"],
        scores["purity"],
        scores["accuracy"],
        scores["diversity"],
    ) == pytest.approx((1, 1, 1, 1))
    two, four = answer("evaluate", tmp_path / "store", "--sweep", "2,4")
    assert two["balance"] < four["balance"]
    assert (two["used"], four["used"]) == (2, 4)


def test_a_missing_extra_says_what_to_install(filled_path):
    script = "import sys; sys.modules['pyarrow'] = None; from stmstore.cli import main; main()"
    done = python(
        "-c", script, "sql", filled_path, "SELECT 1", "-o", filled_path / "a.parquet", check=False
    )
    assert '".[parquet]"' in done.stderr
