"""Words that may help to place a post, but name nobody's interest."""

_TIMES = """
早上 上午 中午 下午 晚上 今晚 昨晚 凌晨 半夜 今日 昨日 明日 本周 下周 上周 周末 每天 每日
当天 近日 小时 分钟 时间 时候 日期 早安 午安 晚安 周一 周二 周三 周四 周五 周六 周日
today tonight tomorrow yesterday morning afternoon evening week weekend day days time year
"""
_APPS_AND_CREDITS = """
打开 点击 下载 查看 详情 链接 来源 出处 作者 原文 全文 图片 图源 配图 照片 视频 文章 头条
头衔 等级 签到 关注 转发 评论 点赞 私信 分享 发布 发表 更新 投稿 粉丝投稿 回复 博文 博主
用户 网友 客户端 最新 内容 使用
app via cr logo ins twi twitter instagram po pic photo photos video link read watch click follow
"""
_EVERYDAY = """
东西 事情 朋友 小伙伴 问题 情况 地方 感觉 样子 部分 方面 方式 结果 原因 意思 喜欢
感谢 谢谢 希望 期待 欢迎
thanks thank great good people thing things
"""

FILLER = frozenset((_TIMES + _APPS_AND_CREDITS + _EVERYDAY).split())
