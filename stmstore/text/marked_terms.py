"""Terms that show by their form, and that a segmenter would cut apart: 《标题》, 双11, 996."""

import re
from bisect import bisect
from itertools import accumulate

from .cleaning import HASHTAG_EDGE

# Longer ones are the headlines of articles, which never recur.
_TITLE = r"《(?P<title>[^《》\n\x01\x03]{2,10})》"
# Shopping days, generations, working hours, kinds of university, and public telephone numbers.
_NUMBERED = r"双1[12]|[5-9][05]后|[01][05]后|996|985|211|520|618|315|1230[06]|12315"
# Before one of these, a number is only an amount.
_UNITS = "%元块万亿年月个人次名位条米克斤件张天分岁"
_WHOLE_NUMBERED = rf"(?<![a-z\d$¥])(?<!\d[.,:/-])(?:{_NUMBERED})(?![a-z\d{_UNITS}]|[.,:/-]\d)"
# The lookahead lets the search skip every character that starts no term.
_TERM = re.compile(rf"(?=[《双\d])(?:{_TITLE}|{_WHOLE_NUMBERED})")


def lift_marked_terms(texts: list[str]) -> dict[int, list[str]]:
    """The terms of each Chinese text, by its position. They are marked as hashtags in `texts`."""
    posts = [post for post, text in enumerate(texts) if not text.isascii()]
    ends = list(accumulate(len(texts[post]) + 1 for post in posts))
    terms: dict[int, list[str]] = {}
    for match in _TERM.finditer("\n".join([texts[post] for post in posts])):
        post = posts[bisect(ends, match.start())]
        term = " ".join((match["title"] or match[0]).split())
        terms.setdefault(post, []).append(term)
        texts[post] = texts[post].replace(match[0], f"{HASHTAG_EDGE}{term}{HASHTAG_EDGE}", 1)
    return terms
