"""A file is read right, or refused with a message that names --encoding. All data is synthetic."""

import gzip
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stmstore import InputError, Post, read_posts

from helpers import POSTS, cli, write

CHINESE = [post.text.replace(",", " ") for post in POSTS[:300]]
ENGLISH = [f"plain words number {number} on the budget" for number in range(8000)]


def table(texts, encoding="utf-8"):
    return b"text\n" + "".join(f"{text}\n" for text in texts).encode(encoding)


def read(path, content):
    found = list(read_posts(write(path, content)))
    return [p.text for p in found if isinstance(p, Post)], [
        str(p) for p in found if not isinstance(p, Post)
    ]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("encoding", "tail"), [("utf-8", ["café don’t 😀"]), ("gbk", CHINESE)])
def test_the_first_telling_byte_may_come_late(tmp_path, pack, encoding, tail):
    assert read(tmp_path / "a.csv", pack(table(ENGLISH + tail, encoding))) == (ENGLISH + tail, [])


@pytest.mark.parametrize(
    "texts", [CHINESE, ["今天的火锅真好吃"] * 40, ["it’s a café"] * 3, ENGLISH[:50]]
)
@pytest.mark.parametrize("cut", [b"\xe4\xb8", b"\xe9"])
def test_a_cut_character_costs_one_row(tmp_path, texts, cut):
    found, (rejection,) = read(tmp_path / "a.csv", table(texts) + b"cut " + cut + b"\n")
    assert found == texts
    assert "--encoding" in rejection


@pytest.mark.parametrize("odd", [b"\x80", b"\xbb"])
def test_an_odd_byte_in_gbk_is_refused_and_then_costs_one_row(tmp_path, odd):
    file = write(tmp_path / "a.csv", table(CHINESE, "gbk") + odd + b"\n")
    with pytest.raises(InputError, match="--encoding"):
        list(read_posts(file))
    assert [post.text for post in list(read_posts(file, encoding="gbk"))[:-1]] == CHINESE


@pytest.mark.parametrize("rows", [2, 300])
def test_utf8_appended_to_a_file_that_excel_saved(tmp_path, rows):
    content = table(CHINESE[:rows], "gbk") + "新买的耳机不错\n地铁太挤了\n".encode()
    assert read(tmp_path / "a.csv", content) == (
        [*CHINESE[:rows], "新买的耳机不错", "地铁太挤了"],
        [],
    )


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("big5", "週末去湖邊露營，帳篷很好搭"),
        ("euc_kr", "내일 부산에는 눈이 많이 내린다고 합니다"),
        ("shift_jis", "明日は大阪で雪が降るそうです"),
        ("cp1251", "Завтра в городе ожидается дождь"),
        ("cp1252", "It’s the café’s “best” crème brûlée"),
    ],
)
def test_other_encodings(tmp_path, encoding, text):
    texts = [f"{text} {number}" for number in range(50)]
    assert read(tmp_path / "a.csv", table(texts, encoding)) == (texts, [])


@given(st.lists(st.text(st.characters(categories=("L", "So")), min_size=1), min_size=1, max_size=5))
def test_valid_utf8_is_always_utf8(tmp_path, texts):
    assert read(tmp_path / "a.csv", table(f"a{text}" for text in texts))[0] == [
        f"a{text}" for text in texts
    ]


def test_the_command_line_names_the_encoding_and_decodes_its_input(filled_path, tmp_path):
    assert (
        "read as gb18030"
        in cli("ingest", filled_path, write(tmp_path / "a.csv", table(CHINESE, "gbk"))).stderr
    )
    command = [sys.executable, "-m", "stmstore", "infer", filled_path, "--json"]
    done = subprocess.run(
        command,
        input="新出的相机夜景很强，镜头也不错\n".encode("gbk"),
        capture_output=True,
        check=True,
    )
    assert "夜景" in done.stdout.decode()
