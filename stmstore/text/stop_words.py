"""Words that say nothing about a subject. Chinese function words go by their part of speech."""

_CHINESE = """
是 有 没 没有 无 在 会 能 要 想 说 做 让 给 去 来 到
看 上 下 中 里 好 大 小 多 少 人 事 时 年 月 日 天
得 用 像 叫 使 令 请 称 成 可 该 应 需 过 出 起 进 回
开 搞 弄 拿 带 当 算 还 再 太 真 挺 超 啊 哈 嘿 嗯 呜
很 完 快 每 此 如 且 连 哦 正在
一 二 三 两 个 次 点 些 种 们 后 前 内 外 间 者 性
化 式 型 滴 哒 噢 喔 嗷 咯 惹 辣 啦 呀 诶 嘛 吖 叭
可以 可能 能够 应该 需要 必须 不能 不会 不要 不是 不想
不用 不到 不了 不得 不可 不如 不够 不行 就是 还是 只是
还有 只有 只能 只要 都是 也是 真是 算是 像是
就算 就要 还要 总是 而是 要是 是不是 有没有 能不能 会不会
觉得 感觉 知道 认为 以为 发现 看到 看见 看看 看着
看来 看起来 听到 听说 想到 想起 想要 想想 说到 说说 表示
进行 成为 作为 变成 变得 开始 继续 出现 出来 起来 过来
下来 下去 上来 出去 回来 过去 得到 来说 来自 来到 具有
时候 今天 明天 昨天 今日 昨日 今年 去年 明年 今晚 昨晚
现在 目前 最近 近日 以前 以后 之前 之后 当时 刚刚 刚才
事情 东西 样子 地方 方面 部分 有点 有些 有人 有时
有时候 一个 一些 一下 一点 一样 一直 一起 一定 一般 一种
真的 真正 确实 其实 实在 完全 特别 非常 比较 直接
突然 最后 最终 所有 很多 不少 许多 好多 好像 好好 可能会
没想到 没什么 不知道 不知 不过 不错 结果 反正 大概
基本 主要 相关 有关 其他 大家 是否 如何 为啥 怎么办
哈哈 哈哈哈 哈哈哈哈 嘿嘿 呵呵 嘻嘻 呜呜 啊啊 啊啊啊
卧槽 我要 我会 我能 我家 你好 这是 那是 这才 太好了
已经 分别 甚至 原来 不断 不敢 当然 进一步 终于 共同
几乎 似乎 正是 首先 实际上 更加 仍然 通常 越来越 逐渐 却是
同样 忽然 经常 尤其 一边 立即 也许 竟然 相当 相对 不再
曾经 难道 到底 立刻 至少 难以 相互 只好 一时 始终 亲自
一旦 再次 更是 绝对 常常 早已 很快 不好 纷纷 果然 逐步
随后 永远 互相 毕竟 慢慢 轻轻 必然 随即 不禁 最早 再也
究竟 不必 大约 尚未 依然 渐渐 从来 到处 恐怕 至今 极为
仅仅 早就 赶快 居然 远远 仿佛 不得不 最为 更为 未必 暂时
不许 即将 赶紧 随时 更好 简直 较为 如同 马上 竟是 顿时
故意 紧紧 尽量 无疑 陆续 的确 并未 极其 大致 何必 或许
尽快 毫不 难得 仍旧 一律 越是 从未 一向 已然 就此 恰好
从不 绝不 偶尔 终究 随意 随便 干脆 格外 偏偏 再度 从小 难免
对此 一再 不仅仅 先是 尽可能 随手 原先 不曾 不已 现已
即可 一同 恰恰 着实 狠狠 届时 从来不 必将 越发 时常 想必
尤为 偷偷 未曾 特意 默默 难怪 稍微 永不 刚好 照样 恨不得
快要 唯独 幸亏 务必 从没 将要 迟早 真心 快点 早点 时不时
不停 顺便 不对 最最 十分 左右 若干 众多 大部分 大多数 大多
很少 少数 全年 首次 首个 无数 丝毫 整天 这件 这场 这份
后来 遇到 点儿 不好意思 好不好 估计 据说 比如说 顺带 话说 有种 客户端 抽奖详情
不止 反倒 事实上 显然 原本 本来 根本 今儿 明明 好歹 索性
总算 压根 何以 未免 势必 向来 一度 多么 说来 文末 本帖
微博 转发 分享 网页 链接 全文 查看 点击 详情 详见 组图 超话 图 戳
"""

_ENGLISH = """
a about above across after again against ago all almost along already also always am among an and
another any anyone anything are aren't around as at away back be became because become been before
being below between both but by came can can't cannot cant come comes coming could couldn't did
didn't do does doesn't doing don't done dont down during each either else enough even ever every
everyone everything few for from further get gets getting go goes going gone gonna got had hadn't
has hasn't have haven't having he he'd he'll her here hers herself him himself his how however i
i'd i'll i'm i've if im in into is isn't it it'll its itself just last least less let like made
make makes making many may me might more most much must my myself need needs neither never next no
none nor not nothing now of off often oh ok okay on once one only onto or other others our ours
ourselves out over own per please pls put quite rather really said same say says see shall she
she'd she'll should shouldn't since so some someone something soon still such take than thank thanks
that the their theirs them themselves then there these they they'd they'll they're they've thing
things this those though through thru to today tomorrow tonight too toward towards two under until
up upon ur us very via vs want wants was wasn't way we we'd we'll we're we've well went were weren't
what when where whether which while who whom whose why will with within without won't would wouldn't
yes yesterday yet you you'd you'll you're you've your yours yourself
id cr repo ll ve re rt mt cc amp lol omg http
https htt www icymi ta tm qaq qwq orz emm emmm jpg gif png
"""

# The commonest function words of the other languages that English streams carry.
_ROMANCE = """
al au aux che com como con da das de del della des di du el em en es est esta et il la las le les lo
los mais mas na nas nos não os para par pas por pour qu que qui se su sur sus um uma un una une
"""

STOP_WORDS = frozenset((_CHINESE + _ENGLISH + _ROMANCE).split())
