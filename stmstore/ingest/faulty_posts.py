"""Find the posts that break the text stage, as against a fault that any post would meet."""

from collections.abc import Sequence

from ..core.posts import PostColumns, UsersOfPosts
from ..core.tokenizing import TextStage
from ..inputs.checking import checked_for_inference
from ..inputs.posts import Post
from ..settings import Settings

_HARMLESS = [Post(text, user="someone") for text in ("#天气# 今天的天气很好 @朋友", "fine weather")]


def faulty_posts(settings: Settings, posts: PostColumns) -> dict[int, str]:
    """The cause for each pending post that fails alone. Empty if harmless posts fail too."""
    scratch = TextStage(settings)

    def failure(some: PostColumns) -> str | None:
        try:
            scratch.tokenize(some, UsersOfPosts())
        except Exception as error:
            return f"{type(error).__name__}: {error}"[:500]
        return None

    def search(positions: Sequence[int]) -> dict[int, str]:
        cause = failure(posts.take(positions))
        if cause is None:
            return {}
        if len(positions) == 1:
            return {posts.seqs[positions[0]]: cause}
        middle = len(positions) // 2
        return search(positions[:middle]) | search(positions[middle:])

    pending = [position for position, is_pending in enumerate(posts.is_pending) if is_pending]
    if not pending or failure(PostColumns.of(checked_for_inference(_HARMLESS))):
        return {}
    return search(pending)
