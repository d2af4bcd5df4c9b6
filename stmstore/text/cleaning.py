"""Normalise posts, and lift out what is not prose: links, mentions, emoticons and boilerplate.

Every repetition in a pattern is bounded or cannot restart, so time is linear in the text.
"""

import html
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress, count, filterfalse
from string import ascii_letters
from typing import Any, NamedTuple
from unicodedata import normalize

HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Marks that \w lacks: combining accents, and the vowel signs of Hebrew, Arabic, Indic and Thai.
MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e"
HASHTAG_EDGE = "\x03"
"""Stands for both #s of a Weibo hashtag in cleaned text."""

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_UNREADABLE = re.compile("[\x01-\x09\x0b-\x1f\ud800-\uf8ff]")
# Replacing these first lets NFKC take its quick path on most Chinese posts.
_COMMON_MARKS = (*zip("，：！？（）；～’\u3000", ",:!?();~' ", strict=True), ("…", "..."))
_POST_BREAK = "\0"

_MARKUP = re.compile(r"</?(?:a|b|br|div|em|i|img|p|span|strong)(?:\s[^<>]{0,500})?/?>")
_URL = re.compile(
    r"(https?:(?://?[!$%&*+\--;=?A-Z_a-z~]*(?:#[\w-]{1,40}(?=\s|$))?|\.\.\.))", re.ASCII
)
_BARE_URL = re.compile(
    r"(?<![\w.@-])(?:[\w.-]{1,40}@)?(?:[a-z\d-]{1,40}\.){1,4}(?:com|cn|org|net|gov|edu|ly|co)\b"
    r"(?:/[\w./?=&%-]*)?",
    re.ASCII,
)
_DOMAIN_END = re.compile(r"\.(?:co|cn|org|net|gov|edu|ly)")
_MENTION = re.compile(r"@(?<![A-Za-z0-9]@)([A-Za-z0-9_]{1,30}(?![\w-])|[\w·-]{1,30})")
_ANSWERED = re.compile(
    r"(?:^\s{0,9}(?:RT |回[复覆復] ?)|// ?)@([\w·-]{1,30})|原始用户: ?(\S{1,30})"
)
_REPLY_PREFIX = re.compile("回[复覆復](?= ?@)")
_SUPER_TOPIC = re.compile(r"\[(?:超话|地点|音乐|电影|图书)\]#")
_RENDERED_SUPER_TOPIC = re.compile(r"(?<![\w#])(\w{1,12}?)超话(?![\w#])")
_EMOTICON = re.compile(
    rf"\[(?:[{HAN}a-z]{{1,5}}|[a-z_]{{1,12}}|(?:good|[a-z]{{1,4}})?[{HAN}\d]{{1,6}})\]"
)
# The sign of C# or F# opens none.
_WEIBO_HASHTAG = re.compile(r"#(?:(?<![cf]#)|(?<=[a-z0-9][cf]#))([^#\s][^#\n]{0,58}[^#\s]|[^#\s])#")
_WORD_HASHTAG = re.compile(r"#(?<![a-z0-9&]#)(\w{1,60})(?!\w|\.\.\.)")
_HAS_HAN = re.compile(f"[{HAN}]")
_NO_CONTENT = re.compile(
    "抱歉,(?:此微博已被|由于作者设置|作者已设置|该内容暂时无法)[^\n]*|该微博因被多人投诉[^\n]*"
    "|(?:你)?暂时没有这条微博的查看权限[^\n]*|该账号因被投诉[^\n]*"
)
# Weibo writes these posts in a user's name, for a birthday or a prize draw.
_AUTOMATIC = re.compile(
    r"^\s{0,9}(?:祝你生日快乐\s{0,9}$|今天是我的生日\d\d月)|的红包中抽到了|(?:一起发|送)出的现金大?红包|微博任务红包|新年开运卡"
)
# Each branch starts with a literal, which lets the search skip every other character.
_BOILERPLATE = re.compile(
    r"转发微博|转发理由:|转发内容:|原始用户: ?\S{1,30}|原文(?:转发|评论)\[\d+\]|赞\[\d+\]"
    r"|展开全文c?|收起全文d?|展开c|收起d|o网页链接|网页链接|o抽奖详情|抽奖详情|显示地图|我在(?:这里)?:"
    r"|分享(?:图片|视频|单曲|专辑|歌单|自)|查看(?:图片|动图|大图)|图片评论|评论配图|\[组图共\d+张\]?|组图共\d+张\]?|原图"
    r"|我分享了 {0,3}的头条文章|绿(?<!\S绿)洲(?=\s{0,9}$)"
    r"|发[布表]了(?:头条文章|博文|文章|一篇[转文]\w{1,3})"
    r"|秒拍视频|微博视频|微博正文|转发抽奖|客户端下载|微博问答|微博投票|微博故事"
    r"|我回答了|的问题,问题价值|大家快来(?:花\d+元)?围观"
    r"|我参与了|发起的投票|你也快来表态吧|\(来自 ?\)"
    r"|\(分享自 ?\)|ip属地: ?\w{2,3}|repost(?=\s*(?:$|//))"
    # What apps add to a share, and credits for a picture or video.
    r"|#bilibili#|哔哩哔哩客户端下载|发了一条超棒的动态|动态,戳我看看|戳我看看|>> ?绿洲"
    r"|我发了一个快手作品,一起来看|#记录世界 记录你#"
    r"|up主: ?\S{0,30}|\((?:twi|ins|tum): ?[^()]{0,40}\)"
    r"|i(?<![a-z]i)(?:nstagram|ns|g): ?[a-z\d._]{1,30}|t(?<![a-z]t)wi(?:tter)?: ?[a-z\d._]{1,30}"
)
# What a super topic (超话) posts for its members. Its name stays.
_SUPER_TOPIC_NOTICE = re.compile(
    r"我(?:关注了|在|都在)(?=\w{1,12}超话)|小伙伴们快来加入\S{1,30}一起聊聊吧|戳这里"
    r"|等级(?:达到|升级为)lv\.\d+,获得\w{2,9}头衔(?:!快来\S{1,30}恭喜我吧)?|终于晋级啦!我的"
    r"|还不知道怎么玩儿超话|是lv\.\d+啦,还获得了\w{2,8}头衔,来\S{1,30}我来给你划重点"
    r"|目前还差\d+影响力超越上一名|跟我一起打榜\w{4,10}吧"
)
# Written backwards, so that the search starts at the literal and not at every possible name.
_VIDEO_CREDIT_REVERSED = re.compile(r"(?:频视(?:博微|拍秒|燃酷)|播直一|拍美)的[\w·-]{0,20}")
_PLACE = re.compile(rf"(?:^|(?<=\s))2[{HAN}]{{2,8}}·\S{{1,30}}\s*$")


class Cleaned(NamedTuple):
    """Each post's prose in lower-case simplified form, and what was lifted from it.

    Columns of plain tuples, since a list or object for each post keeps the garbage collector busy.
    """

    texts: list[str]
    hashtags: list[tuple[str, ...]]
    mentions: list[tuple[str, ...]]
    answered: list[str | None]
    urls: list[tuple[str, ...]]


@cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


def _only_where(
    needed: Iterable[bool], change: Callable[[list[str]], Iterable[str]], texts: Sequence[str]
) -> list[str]:
    """Most English posts need neither change below."""
    changed = list(texts)
    positions = list(compress(count(), needed))
    if positions:
        for position, text in zip(positions, change([texts[at] for at in positions]), strict=True):
            changed[position] = text
    return changed


def _unify_characters(texts: list[str]) -> list[str]:
    joined = _POST_BREAK.join(texts)
    if joined.count(_POST_BREAK) >= len(texts):
        joined = _POST_BREAK.join(text.replace(_POST_BREAK, " ") for text in texts)
    joined = _UNREADABLE.sub(" ", _INVISIBLE.sub("", joined))
    for wide, plain in _COMMON_MARKS:
        joined = joined.replace(wide, plain)
    return [normalize("NFKC", text) for text in joined.split(_POST_BREAK)]


def _simplify_han(texts: list[str]) -> list[str]:
    # OpenCC stops at a NUL, so another control character parts the posts.
    joined = "\x01".join(texts)
    return _simplifier().convert(joined).split("\x01") if _HAS_HAN.search(joined) else texts


def _readable(texts: Sequence[str]) -> list[str]:
    return _only_where(
        [not (text.isascii() and text.isprintable()) for text in texts], _unify_characters, texts
    )


def _simplified(texts: Sequence[str]) -> list[str]:
    return list(
        map(str.lower, _only_where([not text.isascii() for text in texts], _simplify_han, texts))
    )


def normalise(terms: Sequence[str]) -> list[str]:
    """Spell words or hashtags as `clean` would leave them."""
    return [" ".join(term.split()) for term in _simplified(_readable(terms))] if terms else []


def clean(texts: Sequence[str], *, keep_mentions: bool = False) -> Cleaned:
    prose = _readable([_without_markup(t) if "&" in t or "<" in t else t for t in texts])
    size = len(prose)
    cleaned = Cleaned([""] * size, [()] * size, [()] * size, [None] * size, [()] * size)
    # Names and links keep their spelling, so they go before the text is simplified.
    for post, text in enumerate(prose):
        if "@" in text or "http" in text or "原始用户" in text:
            if "http" in text:
                text, cleaned.urls[post] = _lift(_URL, text)
            may_answer = "RT" in text or "//" in text or not text.isascii()
            if answered := may_answer and _ANSWERED.search(text):
                cleaned.answered[post] = answered[1] or answered[2]
            if text.endswith("...") and text.startswith("RT @"):
                # Twitter cuts a retweet short, often inside a word.
                text = text[:-3].rstrip(ascii_letters)
            unprefixed = _REPLY_PREFIX.sub(" ", text) if answered else text
            without_mentions, cleaned.mentions[post] = _lift(_MENTION, unprefixed)
            prose[post] = text if keep_mentions else without_mentions
    for post, text in enumerate(_simplified(prose)):
        cleaned.texts[post], cleaned.hashtags[post] = _without_boilerplate(text)
    return cleaned


def _lift(pattern: re.Pattern[str], text: str) -> tuple[str, tuple[str, ...]]:
    pieces = pattern.split(text)
    return " ".join(pieces[::2]), tuple(pieces[1::2])


def _without_markup(text: str) -> str:
    # Python refuses to read very long numbers, and no real entity has one.
    return _MARKUP.sub(" ", html.unescape(re.sub(r"&#\d{9,}", " ", text)))


def _without_boilerplate(text: str) -> tuple[str, tuple[str, ...]]:
    if "." in text and _DOMAIN_END.search(text):
        text = _BARE_URL.sub(" ", text)
    if text.isascii():
        if "repost" in text:
            text = _BOILERPLATE.sub(" ", text)
    elif ("红包" in text or "生日" in text or "开运卡" in text) and _AUTOMATIC.search(text):
        return "", ()
    else:
        if "视频" in text or "的美拍" in text or "的一直播" in text:
            text = _VIDEO_CREDIT_REVERSED.sub(" ", text[::-1])[::-1]
        if "微博" in text or "抱歉," in text or "该账号" in text:
            text = _NO_CONTENT.sub(" ", text)
        if "·" in text:
            text = _PLACE.sub(" ", text)
        if "超话" in text:
            text = _SUPER_TOPIC.sub("#", _SUPER_TOPIC_NOTICE.sub(" ", text))
            text = _RENDERED_SUPER_TOPIC.sub(r"#\1#", text).replace("超话", " ")
        text = _BOILERPLATE.sub(" ", text)
    if "[" in text:
        text = _EMOTICON.sub(" ", _SUPER_TOPIC.sub("#", text))
    return _mark_hashtags(text) if "#" in text else (text, ())


def _mark_hashtags(text: str) -> tuple[str, tuple[str, ...]]:
    """Weibo closes a hashtag with a second #; Twitter ends it with the word."""
    if text.isascii() or not _HAS_HAN.search(text):
        tags = _WORD_HASHTAG.findall(text)
    else:
        pieces = _WEIBO_HASHTAG.split(text)
        tags = [" ".join(tag.split()) for tag in pieces[1::2]]
        tags += _WORD_HASHTAG.findall(" ".join(pieces[::2]))
        text = HASHTAG_EDGE.join(pieces)
    return text, tuple(filterfalse(str.isdigit, dict.fromkeys(tags)))
