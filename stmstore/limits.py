"""The few numbers that several layers must agree on."""

YOUNG_POSTS = 16_000
"""Below this size topics are still unsteady, so a model refits all its posts as it grows."""

CROWD = 20
"""With fewer authors than this, the subject of one of them is a fair topic, and may be rising."""

LATE_DAYS = 7
"""A post that is older than this, by the stream's clock, is no longer news."""

MOST_STRAYS = 20
"""Up to this many posts far past the rest have wrong dates, and do not move the stream's clock."""

STRAY_GAP_DAYS = 30
"""Strays lie more than this far past the rest."""

MOST_CHARACTERS = 2_000_000
"""The most text that one chunk or batch holds in memory, give or take a post."""


def is_enough_for_a_clock(on_clock: int, posts: int) -> bool:
    """Whether the posts that carry times are more than strays: a hundredth of a young store."""
    return on_clock > 0 and on_clock >= min(posts, YOUNG_POSTS) / 100
