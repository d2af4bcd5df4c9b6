"""What each collector writes, as data. A dotted name reaches into nested objects.

For each field the first name that holds a value wins. `marks` are the names that identify a format.
"""

from dataclasses import dataclass
from typing import Literal

BEIJING = "+08:00"
FIELDS = (
    "text",
    "id",
    "user",
    "user_name",
    "time",
    "reply_to_user",
    "hashtags",
    "mentions",
    "tokens",
    "quoted",
)


@dataclass(frozen=True)
class Format:
    name: str
    marks: str
    text: str
    id: str = ""
    user: str = ""
    user_name: str = ""
    time: str = ""
    reply_to_user: str = ""
    hashtags: str = ""
    mentions: str = ""
    tokens: str = ""
    quoted: str = ""
    zone: str | None = None
    """The zone of times that have no offset."""
    user_is_file_name: bool = False
    reposted_id: str = ""
    """Where a repost names its original, which is a row of its own."""
    base62_ids: bool = False
    text_form: Literal["plain", "html", "escaped"] = "plain"
    unlisted_column_after: str = ""
    """Some versions write a cell here that their header lacks."""


FORMATS = (
    Format(
        "weibo-crawler",
        marks="id bid 正文",
        text="正文",
        id="id",
        user="用户id",
        time="完整日期 日期",
        reply_to_user="源用户id",
        quoted="源微博正文",
        zone=BEIJING,
        user_is_file_name=True,
        unlisted_column_after="视频url",
    ),
    Format(
        "weibo-crawler",
        marks="id bid text screen_name",
        text="text",
        id="id",
        user="user_id",
        user_name="screen_name",
        time="full_created_at created_at",
        reply_to_user="retweet.user_id",
        quoted="retweet.text",
        reposted_id="retweet_id",
        zone=BEIJING,
    ),
    Format(
        "weibo-search",
        marks="id bid 微博正文",
        text="微博正文",
        id="id",
        user="user_id",
        user_name="用户昵称",
        time="发布时间",
        mentions="艾特用户",
        reposted_id="retweet_id",
        zone=BEIJING,
    ),
    Format(
        "weiboSpider",
        marks="微博id 微博正文 头条文章url",
        text="微博正文",
        id="微博id",
        time="发布时间",
        zone=BEIJING,
        user_is_file_name=True,
        base62_ids=True,
    ),
    Format(
        "weiboSpider",
        marks="id content publish_time publish_tool",
        text="content",
        id="id",
        user="user_id owner.id",
        user_name="owner.nickname",
        time="publish_time",
        zone=BEIJING,
        base62_ids=True,
    ),
    Format(
        "WeiboSpider comments",
        marks="_id content comment_user",
        text="content",
        id="_id",
        user="comment_user._id",
        user_name="comment_user.nick_name",
        time="created_at",
        reply_to_user="reply_comment.user._id",
        zone=BEIJING,
    ),
    Format(
        "WeiboSpider",
        marks="_id mblogid content",
        text="content",
        id="_id",
        user="user._id",
        user_name="user.nick_name",
        time="created_at",
        reposted_id="retweet_id",
        zone=BEIJING,
    ),
    Format(
        "MediaCrawler comments",
        marks="comment_id note_id content",
        text="content",
        id="comment_id",
        user="creator_hash user_id",
        time="create_date_time create_time",
        reposted_id="parent_comment_id",
        zone=BEIJING,
    ),
    Format(
        "MediaCrawler",
        marks="note_id content",
        text="content",
        id="note_id",
        user="creator_hash user_id",
        time="create_date_time create_time",
        zone=BEIJING,
    ),
    Format(
        "snscrape Twitter",
        marks="_type id date",
        text="rawContent content",
        id="id",
        user="user.id",
        user_name="user.username",
        time="date",
        reply_to_user="retweetedTweet.user.id inReplyToUser.id quotedTweet.user.id",
        quoted="retweetedTweet.rawContent retweetedTweet.content quotedTweet.rawContent "
        "quotedTweet.content",
    ),
    Format(
        "snscrape Weibo",
        marks="_type id createdAt",
        text="text",
        id="id",
        user="user.uid",
        user_name="user.screenname",
        time="createdAt",
        reply_to_user="repostedPost.user.uid",
        quoted="repostedPost.text",
        zone=BEIJING,
    ),
    Format(
        "Twitter API v1.1",
        marks="id_str created_at",
        text="extended_tweet.full_text full_text text",
        id="id_str",
        user="user.id_str",
        user_name="user.screen_name",
        time="created_at",
        zone="UTC",
        reply_to_user="retweeted_status.user.id_str in_reply_to_user_id_str "
        "quoted_status.user.id_str",
        quoted="retweeted_status.extended_tweet.full_text retweeted_status.full_text "
        "retweeted_status.text quoted_status.extended_tweet.full_text quoted_status.full_text "
        "quoted_status.text",
    ),
    Format(
        "twarc json2csv",
        marks="id text parsed_created_at user_screen_name",
        text="text",
        id="id",
        user="user_id",
        user_name="user_screen_name",
        time="created_at",
        reply_to_user="retweet_or_quote_user_id in_reply_to_user_id",
    ),
    Format(
        "twarc-csv",
        marks="id text author_id referenced_tweets.retweeted.id",
        text="text",
        id="id",
        user="author_id",
        user_name="author.username",
        time="created_at",
        text_form="escaped",
        reply_to_user="retweeted_user_id in_reply_to_user_id quoted_user_id",
    ),
    Format(
        "Twitter API v2",
        marks="id text author_id created_at",
        text="note_tweet.text text",
        id="id",
        user="author_id",
        user_name="author.username",
        time="created_at",
        reply_to_user="in_reply_to_user_id referenced_tweets.0.author_id",
        quoted="referenced_tweets.0.quoted",
    ),
    Format(
        "Mastodon",
        marks="id content account spoiler_text",
        text="content reblog.content",
        id="id",
        user="account.id",
        user_name="account.acct",
        time="created_at",
        reply_to_user="reblog.account.id in_reply_to_account_id",
        text_form="html",
    ),
    Format(
        "Bluesky Jetstream",
        marks="did time_us commit",
        text="commit.record.text",
        id="commit.cid",
        user="did",
        time="commit.record.createdAt time_us",
    ),
)

ORDINARY = Format(
    "ordinary columns",
    marks="",
    text="text content 正文 内容 文本 微博正文 微博内容 评论内容 帖子内容 推文内容 文本内容 "
    "博文内容 发布内容 "
    "fulltext tweettext posttext commenttext rawcontent",
    id="id idstr postid tweetid statusid commentid weiboid mid 微博id 帖子id 评论id 推文id 博文id",
    user="user.idstr user.id user.uid user userid uid authorid author.id author "
    "用户id 作者id 博主id 发布者id 用户 作者",
    user_name="username screenname nickname authorname user.screenname user.username "
    "user.nickname user.name "
    "author.username author.name 用户昵称 昵称 用户名 用户名称 博主 博主昵称 作者昵称 发布者 "
    "发布人",
    time="time postedat createdat datetime timestamp publishtime publishedat createtime "
    "createdtime posttime "
    "published created date postdate 发布时间 发表时间 创建时间 评论时间 发帖时间 时间 发布日期 "
    "日期",
    reply_to_user="replytouser replytouserid inreplytouserid inreplytoscreenname replyto "
    "回复用户 源用户id",
    hashtags="hashtags 话题",
    mentions="mentions 艾特用户 @用户",
    tokens="tokens 分词",
    quoted="quoted quotedtext 源微博正文 原微博正文 原微博内容 被转发内容",
)
"""Matched in any letter case, without spaces, hyphens and underscores."""

LESSER_TEXT_NAMES = (
    "tweet",
    "message",
    "body",
    "post",
    "comment",
    "review",
    "微博",
    "评论",
    "推文",
    "帖子",
    "博文",
)
LAST_RESORT_TEXT_NAMES = ("title", "headline", "sentence", "标题")
DATE_NAMES = ("date", "postdate", "日期", "发布日期")
"""Beside one of these, a time column may hold only the time of day."""
LIST_NAMES = (
    "weibo",
    "data",
    "posts",
    "tweets",
    "statuses",
    "items",
    "results",
    "records",
    "rows",
    "list",
    "comments",
)
"""Where a JSON object may keep its posts."""
