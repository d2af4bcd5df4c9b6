"""Whether a user's tags foretell what sets them apart, on three years of Weibo timelines.

python tools/tags.py DATA
"""

import json
from collections import Counter, defaultdict
from math import log

import numpy as np

import corpora
from quality import scratch

YEARS = ("2017", "2018", "2019")
KEYWORDS = "SELECT user_id, keywords FROM posts WHERE day BETWEEN ? AND ?"


def uses_by_user(store, first_day, last_day):
    uses = defaultdict(Counter)
    for user, keywords in store.sql(KEYWORDS, [first_day, last_day]):
        uses[user].update(json.loads(keywords))
    return uses


def tf_idf_tags(uses, users, posts):
    """A user's posts with the word, times the log of all posts over all posts with it."""
    overall = Counter()
    for own in uses.values():
        overall.update(own)

    def best(own):
        words = [word for word in own if len(word) > 1]
        return sorted(words, key=lambda word: -own[word] * log(posts / overall[word]))[:10]

    return {user: best(uses[user]) for user in users}


def hit_rate(chosen, future, posts):
    """A tag hits if it is in 2 of the user's later posts, at 5 times the other users' mean rate."""
    hits = 0
    for user, words in chosen.items():
        for word in words:
            others = [future[other][word] / posts[other] for other in chosen if other != user]
            own = future[user][word]
            hits += own >= 2 and own / posts[user] >= 5 * np.mean(others) and user not in word
    return hits / (10 * len(chosen))


def rates_of_year(posts, year, seed):
    cut = f"{year}-10-31"
    before = [post for post in posts if year <= post["time"][:10] <= cut]
    after = [post for post in posts if post["time"][:4] == year and post["time"][:10] > cut]
    earlier, later = (Counter(post["user"] for post in part) for part in (before, after))
    users = [user for user in earlier if earlier[user] >= 50 and later[user] >= 20]
    with scratch(seed=seed) as store:
        store.ingest(before)
        ours = {user: [tag for tag, _ in store.user_tags(user)] for user in users}
        baseline = tf_idf_tags(uses_by_user(store, year, cut), users, len(before))
        store.ingest(after)
        future = uses_by_user(store, f"{year}-11-01", f"{year}-12-31")
    return [hit_rate(chosen, future, later) for chosen in (ours, baseline)]


def tags(options):
    yield ["Year", "Hit rate", "TF-IDF", "Ratio"]
    posts = corpora.load(options.data, "weibo_timelines")
    for year in YEARS:
        runs = [rates_of_year(posts, year, seed) for seed in options.seeds]
        ours, baseline = np.mean(runs, axis=0).tolist()
        yield [year, ours, baseline, ours / baseline]


if __name__ == "__main__":
    parser = corpora.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    corpora.run(parser, [tags])
