"""A synthetic Chinese stream with users, dates and two events, for the demo, examples and tests."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

from .days import zone_named
from .inputs.posts import Post

SUBJECTS = {
    "美食": "火锅 烧烤 面条 饺子 甜品 奶茶 餐厅 味道 牛肉 辣椒 米饭 蛋糕 厨房 海鲜",
    "摄影": "相机 镜头 夜景 光圈 快门 照片 构图 胶片 像素 三脚架 人像 滤镜 曝光 焦距",
    "足球": "球队 进球 联赛 教练 球迷 前锋 点球 冠军 主场 门将 裁判 比分 球场 传球",
    "旅行": "机票 酒店 景点 攻略 行李 民宿 海边 古镇 签证 风景 导游 高铁 沙滩 雪山",
    "理财": "基金 股票 利率 收益 银行 存款 大盘 债券 投资 风险 行情 分红 账户 涨幅",
    "电影": "导演 演员 票房 剧情 影院 上映 台词 预告片 配乐 主角 剧本 特效 首映 影评",
    "健身": "跑步 瑜伽 深蹲 哑铃 肌肉 体重 拉伸 马拉松 健身房 心率 游泳 减肥 体能 跳绳",
    "宠物": "猫咪 小狗 猫粮 疫苗 领养 尾巴 兽医 玩具 洗澡 散步 鹦鹉 兔子 罐头 爪子",
}
EVENTS = {
    "台风": "台风 暴雨 登陆 预警 停课 积水 救援 风力 气象台 转移",
    "探月": "月球 火箭 发射 探测器 着陆 航天 轨道 采样 飞船 卫星",
}
_EVENT_SPANS = {"台风": (0.6, 0.68), "探月": (0.97, 1.0)}
_PATTERNS = (
    "今天的{}和{}真的不错，还有{}",
    "说说{}吧：{}、{}，还有{}",
    "没想到{}也有{}，{}呢？",
    "最近都是{}，{}和{}的事，{}也是",
    "关于{}，我觉得{}比{}好",
    "{}，{}，{}，{}！",
)
_ENDINGS = ("", "", "", "[哈哈]", " 网页链接", " http://example.com/a")
_DAYS = 180


def stream(
    posts: int = 9000, users: int = 60, seed: int = 0, *, events: bool = True
) -> Iterator[Post]:
    """Each user has two subjects, and trades the main one for another halfway through."""
    random, subjects = Random(seed), list(SUBJECTS)
    names = [f"用户{number + 1:02d}" for number in range(users)]
    start = datetime(2024, 1, 1, tzinfo=zone_named("+08:00"))
    for number in range(posts):
        passed, user = number / posts, random.randrange(users)
        main = user + (passed > 0.5)
        subject = subjects[(main if random.random() < 0.75 else user + 3) % len(subjects)]
        for event, (first, last) in _EVENT_SPANS.items():
            if events and first <= passed <= last and random.random() < 0.3:
                subject = event
        words, pattern = (SUBJECTS | EVENTS)[subject].split(), random.choice(_PATTERNS)
        # Earlier words are commoner, as in real text.
        ranked = sorted(range(len(words)), key=lambda rank: random.expovariate(1 / (rank + 3)))
        text = pattern.format(*(words[rank] for rank in ranked)) + random.choice(_ENDINGS)
        if random.random() < 0.2:
            text = f"#{subject}{'来了' if subject in EVENTS else '日记'}# {text}"
        if random.random() < 0.1:
            text += f" @{names[(user + len(subjects) * random.randint(1, 3)) % users]}"
        yield Post(
            text,
            f"synthetic-{seed}-{number}",
            names[user],
            time=start + timedelta(days=_DAYS * passed),
        )
