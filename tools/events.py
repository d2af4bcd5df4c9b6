"""Events on real streams, with default settings. They do not depend on the seed.

python tools/events.py DATA weibo_events disasters
"""

import random
import re
from collections import Counter
from datetime import date, timedelta

import numpy as np

import corpora
from quality import scratch
from social import by_day, table, weibo

MEMBERS = "SELECT post_id, event_id FROM event_posts"
SMALL_CALL = 20


def best_event(events, is_wanted):
    """The F of the event that best matches the wanted posts, and its id."""
    sizes = Counter(events)
    hits = Counter(event for event, wanted in zip(events, is_wanted, strict=True) if wanted)
    scores = [(2 * n / (sizes[event] + hits.total()), event) for event, n in hits.items() if event]
    return max(scores, default=(0, None))


def run(posts, calls):
    """Each post's event, and for each event how many posts had been given when its alert came."""
    given, alerted_at, last_alert = 0, {}, 0
    with scratch() as store:
        for call in calls:
            store.ingest(call)
            given += len(call)
            for alert in store.alerts(after=last_alert):
                alerted_at[alert.alert_id] = given
                last_alert = alert.alert_id
        members = dict(store.sql(MEMBERS))
        first_alerts = {alert.event_id: alert.alert_id for alert in reversed(store.alerts())}
    known_at = {event: alerted_at[alert] for event, alert in first_alerts.items()}
    return [members.get(post["id"]) for post in posts], known_at


def weibo_events(options):
    yield ["Run", "Event F", "Events", "Of 20, alerted by the 8th post"]
    posts, listed = weibo(options), table(options, "weibo_events")
    small_calls = [posts[at : at + SMALL_CALL] for at in range(0, len(posts), SMALL_CALL)]
    for name, calls in (
        ("file", [posts]),
        ("a day a call", by_day(posts)),
        (f"{SMALL_CALL} posts a call", small_calls),
    ):
        events, known_at = run(posts, calls)
        scores, early = [], 0
        for story in listed:
            first = story["first_day"]
            end = str(date.fromisoformat(first) + timedelta(7))
            week = [at for at, post in enumerate(posts) if first <= post["time"][:10] < end]
            matches = [bool(re.search(story["pattern"], posts[at]["text"], re.I)) for at in week]
            score, event = best_event([events[at] for at in week], matches)
            scores.append(score)
            if event:
                early += np.count_nonzero(np.array(week)[matches] < known_at[event]) <= 8
        yield [name, float(np.mean(scores)), len(set(events) - {None}), early if calls[1:] else ""]

    times = random.Random(1).sample([post["time"] for post in posts], len(posts))
    shuffled = [post | {"time": time} for post, time in zip(posts, times, strict=True)]
    yield ["file, dates shuffled", "", len(set(run(shuffled, [shuffled])[0]) - {None}), ""]


def disasters(options):
    yield ["Disasters", "With an event of their own, at F 0.5 or more", "Mean F", "Events"]
    posts = corpora.load(options.data, "en_crisislex26")
    events, _ = run(posts, [posts])
    labels = [post["label"] for post in posts]
    best = [best_event(events, [label == each for label in labels]) for each in set(labels)]
    own = {event for score, event in best if score >= 0.5}
    yield [len(best), len(own), np.mean([score for score, _ in best]), len(set(events) - {None})]


if __name__ == "__main__":
    corpora.run(corpora.parser(__doc__), (weibo_events, disasters))
