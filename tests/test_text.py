import pytest
from hypothesis import given
from hypothesis import strategies as st

from stmstore import KeywordExtractor, Store

from helpers import python


@pytest.fixture(params=["rjieba", "jieba"])
def keywords(request):
    return lambda text, **settings: KeywordExtractor(segmenter=request.param, **settings).transform(
        [text]
    )[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("拖尾婚纱，无与伦比的美丽", {"拖尾婚纱", "拖尾", "婚纱", "美丽"}),
        ("#优秀团队VS差劲团队#自己对号入座", {"优秀团队", "差劲团队", "对号入座"}),
    ],
)
def test_the_papers_combined_words(keywords, text, expected):
    assert set(keywords(text, keywords="combined")) == expected


def test_nouns_and_verbs_leave_out_adjectives(keywords):
    assert keywords("优秀的团队参加比赛 with python", keywords="nouns_verbs") == [
        "团队",
        "参加",
        "比赛",
        "python",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("的了吗", []),
        ("转发微博", []),
        ("轉發微博", []),
        ("Repost", []),
        ("茶比酒好", ["茶", "酒"]),
        ("人工\u200b智能", ["人工智能"]),
        ("ｉＰｈｏｎｅ", ["iphone"]),
        ("火锅[捂脸][doge]", ["火锅"]),
        ("什麼手機壞了", ["手机", "坏"]),
        ("看这里http://t.cn/A6xyz今天的火锅", ["火锅"]),
        ("回复@小明:火锅 //@小红:烧烤", ["火锅", "烧烤"]),
        ("火锅 L美食频道的微博视频 O网页链接 展开全文c", ["火锅"]),
        ("火锅 [组图共3张] 原图 赞[2] 原文转发[1]", ["火锅"]),
        ("火锅 2北京·三里屯", ["火锅"]),
        ("抱歉，此微博已被作者删除。查看帮助：http://t.cn/x", []),
        ("#火锅[超话]# 好吃", ["火锅", "好吃"]),
        ("火锅超话 好吃", ["火锅", "好吃"]),
        ("#春节##回家过年#", ["春节", "回家过年", "回家", "过年"]),
        ("RT @bob: Obama's café &amp; #Floods at www.example.com", ["floods", "obama", "café"]),
        ("新款iPhone12的屏幕", ["新款", "iphone12", "屏幕"]),
        ("Землетрясение в Москве", ["землетрясение", "москве"]),
        ("铲屎官在哔哩哔哩玩手游", ["铲屎官", "哔哩哔哩", "玩", "手游"]),
        ("选手游泳", ["选手", "游泳"]),
        ("今天是我的生日05月01日，来祝福我吧！", []),
        ("我在@小明 的红包中抽到了0.5元", []),
        (
            "我在篮球超话等级达到LV.4，获得小有名气头衔，小伙伴们快来加入篮球超话一起聊聊吧！",
            ["篮球"],
        ),
        ("我关注了篮球超话，小伙伴们快来加入篮球超话一起聊聊吧~戳这里→ 篮球超话", ["篮球"]),
        ("生日蛋糕 p1 qaq 绿洲", ["生日蛋糕"]),
        ("火锅。 UP主：某某 #bilibili# （哔哩哔哩客户端下载网页链接）", ["火锅"]),
        ("在@小明 发了一条超棒的动态，戳我看看>>绿洲 火锅", ["火锅"]),
        ("火锅(twi: some_one)", ["火锅"]),
        ("火锅 Instagram：some_one", ["火锅"]),
        ("火锅 pig: pork", ["火锅", "pig", "pork"]),
        ("RT @bob: floods taken from yo…", ["floods", "taken"]),
        ("二胎政策 两个", ["二胎", "政策"]),
        ("沙漠里的绿洲", ["沙漠", "绿洲"]),
        ("#好色龙#", ["好色龙", "好色"]),
        ("好吃\ud83d\0火锅", ["好吃", "火锅"]),
    ],
)
def test_keywords_of(keywords, text, expected):
    assert keywords(text) == expected


def test_user_words_are_matched_whole(keywords):
    words = ["哈利·波特", "Machine Learning", "绝绝子", "ai"]
    found = keywords("哈利·波特和machine learning绝绝子 training email", user_words=words)
    assert found == ["哈利·波特", "machine learning", "绝绝子", "training", "email"]


def test_stop_words_slang_and_minimum_length(keywords):
    assert keywords("手机和火锅", stop_words=["手機"]) == ["火锅"]
    assert keywords("gr8 game", slang={"GR8": "great"}) == ["great", "game"]
    assert keywords("great game", min_keywords=3) == []


@pytest.mark.parametrize(
    "unit",
    ["的", "龘", "a", "#", "@", "[", "a.", "http:", "&#1", "<a ", "a'", "超话", "\u0301", "·"],
)
def test_long_runs_finish(unit):
    """In quadratic time these would take minutes, and the child process would be stopped."""
    script = (
        "import sys; from stmstore import KeywordExtractor\n"
        "run = sys.argv[1] * (50_000 // len(sys.argv[1]))\n"
        "print(max(map(len, KeywordExtractor().transform([run + str(n) for n in range(40)]))))"
    )
    assert int(python("-c", script, unit, timeout=60).stdout) <= 2


@given(
    st.lists(
        st.text(st.characters() | st.sampled_from("#@[]:/\0\1\2\3\n火锅的ab\ud83d")), max_size=4
    )
)
def test_any_texts_give_the_same_keywords_alone_and_together(texts):
    extractor = KeywordExtractor()
    together = extractor.transform(texts)
    assert together == [extractor.transform([text])[0] for text in texts]
    assert all(len(set(words)) == len(words) and all(words) for words in together)


def test_a_recurring_name_replaces_its_characters():
    sides = "喜欢 支持 采访 遇到 电影 舞台 照片 新歌 粉丝 节目".split()
    extractor = KeywordExtractor().fit([f"{left}肖战{right}" for left in sides for right in sides])
    assert extractor.transform(["肖战的火锅"]) == [["肖战", "火锅"]]


@pytest.mark.parametrize("segmenter", ["rjieba", "jieba"])
def test_two_stores_share_no_dictionary(tmp_path, segmenter):
    with (
        Store.open(tmp_path / "a", segmenter=segmenter, user_words=["火锅烧烤"]) as first,
        Store.open(tmp_path / "b", segmenter=segmenter) as second,
    ):
        assert first.infer("火锅烧烤")[0].keywords == ["火锅烧烤"]
        assert second.infer("火锅烧烤")[0].keywords == ["火锅", "烧烤"]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("华为发布5G手机", "5g"),
        ("这台电视是4K的", "4k"),
        ("双11买了很多东西", "双11"),
        ("程序员讨论996工作制", "996"),
        ("这部手机不错", "手机"),
        ("新しいカメラを買った", "カメラ"),
        ("最近在看《庆余年》", "庆余年"),
    ],
)
def test_terms_that_a_dictionary_misses_are_kept(keywords, text, word):
    assert word in keywords(text)
