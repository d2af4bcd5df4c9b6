"""Join loose characters into a word at their second use, if jieba's model guesses the same.

Either sign alone is often wrong, and the phrase book would wait for several more uses.
"""

from collections.abc import Sequence

from .segmenters import Segmenter

SURNAMES = frozenset(
    "李王张刘陈杨赵黄吴徐孙胡朱何郭林罗郑梁谢宋唐许韩冯邓曹彭肖田董袁潘蒋蔡杜叶程苏魏吕丁沈姚卢"
    "姜崔钟谭陆汪范廖贾夏韦邹孟熊秦邱江尹薛闫雷侯龚邵郝顾毛贺孔汤"
)
"""Common ones that are seldom words. Two loose characters after one make a name at once."""


def are_guessed(runs: Sequence[str], segmenter: Segmenter) -> list[bool]:
    """Whether the segmenter takes each run of characters for one word."""
    guessed = set(segmenter.guess("\n".join(runs)))
    return [run in guessed for run in runs]
