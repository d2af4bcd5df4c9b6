"""Tell when the posts that a watch matches begin to surge."""

from .event import QUIET_DAYS, Findings
from .surprise import SurgeConfig, surge_of
from .timeline import Timeline

# A watch is one question and not thousands of words, so less of a surprise rules out chance.
_SURGE = SurgeConfig(least_rise=3, least_surprise=7)


def look_at_watches(timeline: Timeline, last_surges: dict[int, int], found: Findings) -> None:
    """`last_surges` has the day on which each watch last surged, and is kept up to date."""
    if timeline.baseline_posts < _SURGE.least_baseline_posts:
        return
    for watch, last_surge in last_surges.items():
        if not len(timeline.watched(watch, timeline.step)):
            continue
        posts = timeline.watched(watch, timeline.recent)
        expected = timeline.usual_rate_of_watch(watch) * len(timeline.recent)
        if surge := surge_of(timeline, posts, expected, _SURGE):
            if last_surge + QUIET_DAYS < timeline.day:
                found.surges.append((watch, int(timeline.posts.seq[surge.at])))
            last_surges[watch] = found.surging_on[watch] = max(timeline.day, last_surge)
