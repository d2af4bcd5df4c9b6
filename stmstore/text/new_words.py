"""Everyday words of the Chinese internet that are newer than jieba's dictionary.

A stream teaches most new words by itself, but only after they recur, and never those with a
particle in them.
"""

_PLATFORMS = """
哔哩哔哩 抖音 快手 微信 天猫 拼多多 知乎 小红书 爱奇艺
优酷 网易云 美团 安卓 漫威 公众号 博主 自媒体 短视频
"""
_PASTIMES = """
手游 端游 电竞 氪金 抽卡 番剧 网剧 追剧 剧透 漫展
手办 盲盒 同人 电音 爱豆 饭圈 打榜 网红 小鲜肉 表情包 热搜
穿搭 美妆 眼妆 唇釉 自拍 颜值 国潮 探店 螺蛳粉 铲屎官 柴犬 喵星人 汪星人 撸猫 吸猫 吐槽 吃瓜 点赞
"""
_LIFE = """
闺蜜 学霸 社畜 佛系 内卷 熊孩子 宝妈 渣男 直男 脱单
网课 网购 包邮 微商 带货 众筹 双十一 网约车 共享单车 充电宝
雾霾 新冠 区块链 比特币 大数据 云计算 物联网 元宇宙 大模型 自动驾驶
"""

NEW_WORDS = (_PLATFORMS + _PASTIMES + _LIFE).split()

FALSE_WORDS = "部手机 件产品 件物品 位会员 名演员 套节目".split()
"""Entries of the dictionary that are a measure word and a noun, and would hide the noun."""
