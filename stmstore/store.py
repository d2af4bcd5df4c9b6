"""The one object that users hold."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from . import arguments
from .errors import SettingsError, StorageError, StoreError, StoreLockedError
from .ingest.writer import OnProgress, Writer
from .posts import IngestReport
from .results import CheckReport, Inference, Neighbour, Results, Status, Suggestion, Surge, Tag, Topic
from .settings import Settings, validate
from .storage import folder, inbox, queries
from .storage.database import Database, Parameters
from .times import day_number

if TYPE_CHECKING:
    from .ingest.engine import Engine
    from .ingest.loop import Follower, OnBatch
    from .ingest.mirror import Mirror
    from .sources.functions import Source

PathLike = str | os.PathLike[str]


# Long enough for another reader to upgrade a large store.
_UPGRADE_PATIENCE_SECONDS = 10

_inherited: list["Store"] = []
"""Stores that a forked child has closed. Their files and locks are the parent's, and must stay open."""


def _upgrade_for_reading(home: Path) -> None:
    try:
        with ExitStack() as cleanup:
            cleanup.callback(folder.lock_for_writing(home, _UPGRADE_PATIENCE_SECONDS).release)
            database = cleanup.enter_context(closing(Database(home, readonly=False)))
            with database.write() as session:
                folder.upgrade(session)
    except (StoreLockedError, StorageError) as error:
        if folder.revision_of(home) != folder.REVISIONS[-1]:
            cause = "its writer, an older stmstore, is running" if isinstance(error, StoreLockedError) else error
            raise StoreError(f"{home} has an older format, and cannot be upgraded: {cause}") from None


class Store:
    """A folder of posts, their topics, and their authors' interests. Safe to share among threads."""

    def __init__(self, database: Database, writer: Writer | None, cleanup: ExitStack) -> None:
        self.path = database.folder
        self._database, self._writer, self._cleanup = database, writer, cleanup
        self._followers: list[Follower] = []
        self._mirror: Mirror | None = None

    @classmethod
    def open(cls, path: PathLike, *, readonly: bool = False, **settings: Any) -> Self:
        """Create a store or resume it. Settings are kept, so reopening needs none."""
        given, home = validate(settings), Path(path).expanduser().absolute()
        revision = folder.revision_of(home)
        if revision is None and readonly:
            raise StoreError(f"there is no store at {home}")
        if readonly and revision != folder.REVISIONS[-1]:
            _upgrade_for_reading(home)
        if revision is None:
            Settings.create(given)
        with ExitStack() as cleanup:
            if not readonly:
                cleanup.callback(folder.lock_for_writing(home).release)
            database = Database(home, readonly=readonly)
            cleanup.callback(database.close)
            if revision != folder.REVISIONS[-1] and not readonly:
                with database.write() as session:
                    folder.upgrade(session)
                    folder.save_settings(session, session.get("settings") or Settings.create(given).as_dict())
            with database.peek() as session:
                kept = Settings.create(session.get("settings"))
            wanted, writer = kept.changed(given), None
            if not readonly:
                writer = Writer(database, kept)
                cleanup.callback(writer.close)
                writer.resume()
            if wanted != kept:
                if not writer:
                    raise SettingsError("a read-only store cannot change settings")
                writer.change_settings(wanted)
            return cls(database, writer, cleanup.pop_all())

    def close(self) -> None:
        """Stop following, write a checkpoint, and let another writer in."""
        if self._database.forked:
            _inherited.append(self)
            return
        if self._writer:
            self._writer.insist_outside_callback()
        with self._cleanup:
            for follower in self._followers:
                follower.stop()
            self._mirror = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Store {self.path}{'' if self._writer else ' (read-only)'}>"

    @property
    def settings(self) -> Settings:
        with self._database.read() as session:
            return Settings.create(session.get("settings"))

    @property
    def _writing(self) -> Writer:
        self._database.insist_on_own_process()
        if not self._writer:
            raise StoreError(f"{self.path} is open read-only; use an Inbox to hand posts to its writer")
        return self._writer

    @property
    def engine(self) -> "Engine":
        """The model in memory. Not part of the stable interface."""
        self._database.insist_on_own_process()
        if self._writer:
            return self._writer.engine
        if not self._mirror:
            from .ingest.mirror import Mirror

            self._mirror = Mirror(self._database)
        return self._mirror.engine

    def ingest(self, posts: Any, *, on_progress: OnProgress | None = None) -> IngestReport:
        """Store and label posts, mappings, strings, a data frame or a file's `Path`."""
        return self._writing.ingest(posts, on_progress)

    def submit(self, posts: Any) -> IngestReport:
        """Store posts durably without waiting for their labels, which `follow` or `ingest` gives."""
        return self._writing.submit(posts)

    def follow(
        self,
        source: "Source | PathLike | None" = None,
        *,
        every: float = 1.0,
        name: str | None = None,
        scheduler: Any = None,
        on_batch: "OnBatch | None" = None,
    ) -> "Follower":
        """In the background, poll `source` and label what is pending. `name` keys its cursor."""
        from .ingest.loop import Follower
        from .sources.functions import resolve_source

        resolved = resolve_source(source, name)
        self._followers = [follower for follower in self._followers if follower.running]
        if any(follower.name == resolved.name for follower in self._followers):
            raise SettingsError(f"{resolved.name} is already being followed; give another source its own name")
        follower = Follower(self._writing, resolved, arguments.seconds("every", every), scheduler, on_batch)
        self._followers.append(follower)
        return follower

    def infer(self, texts: Any, users: Any = None) -> Results[Inference]:
        """The topics of texts, one result each. Nothing is stored or learned."""
        from .ingest.rows import as_rows

        return self.engine.infer(as_rows(arguments.posts_to_infer(texts, users)))

    def sql(self, statement: str, parameters: Parameters | None = ()) -> Results[queries.Row]:
        """Run one read-only statement."""
        return queries.run_sql(self._database, statement, parameters)

    def stream_sql(
        self, statement: str, parameters: Parameters | None = ()
    ) -> AbstractContextManager[tuple[list[str], Iterator[Any]]]:
        """Like `sql` for large results: a context that gives the column names and an iterator of rows."""
        return queries.stream_sql(self._database, statement, parameters)

    def topics(self, *, retired: bool = False) -> Results[Topic]:
        """The live topics, largest first; with `retired`, also those that are over."""
        with self._database.read() as session:
            return queries.topics(session, retired=retired)

    def rename_topic(self, topic_id: int, name: str | None) -> None:
        """Give a topic a name that stays. None goes back to its top words."""
        with self._writing.database.write() as session:
            if not queries.rename_topic(session, arguments.count("topic_id", topic_id), arguments.name(name)):
                raise SettingsError(f"there is no topic {topic_id}")

    def user_tags(self, user: str | int, *, at: date | str | None = None, limit: int = 10) -> Results[Tag]:
        """A user's interests now, or as they stood at the end of the day `at`."""
        day = None if at is None else day_number(arguments.moment("at", at, self.settings.zone).day)
        with self._database.read() as session:
            known = queries.user_id(session, arguments.user(user))
            return queries.user_tags(session, known, day, arguments.count("limit", limit))

    def user_tag_history(self, user: str | int) -> Results[queries.Row]:
        """What each day's posts showed of a user, oldest first."""
        with self._database.read() as session:
            known = queries.user_id(session, arguments.user(user))
        return self.sql(queries.TAG_HISTORY, [known])

    def similar_users(self, user: str | int, *, limit: int = 10) -> Results[Neighbour]:
        """The recently active users whose topics and tags are most like this user's."""
        from .interests.likeness import similar_users

        with self._database.read() as session:
            known = queries.user_id(session, arguments.user(user))
            interests = queries.recent_interests(session, known)
        return similar_users(interests, known, arguments.count("limit", limit))

    def influences(self, user: str | int) -> Results[Neighbour]:
        """Who shapes this user's topics, the user included. Needs model="ugtm"."""
        if self.settings.model != "ugtm":
            raise SettingsError("influences come from the user graph model; create the store with model='ugtm'")
        with self._database.read() as session:
            return queries.influences(session, queries.user_id(session, arguments.user(user)))

    def add_links(self, links: Iterable[Sequence[Any]]) -> None:
        """Add (user, other) or (user, other, weight) edges, such as follows, to the user graph."""
        self._writing.add_links(arguments.links(links))

    def suggest_hashtags(self, text: str, *, user: str | int | None = None, limit: int = 5) -> Results[Suggestion]:
        """Hashtags that recent posts like this one, and this user, have carried."""
        from .ingest.rows import as_rows

        rows = as_rows(arguments.posts_to_infer([text], [user]))
        return self.engine.suggest_hashtags(rows, arguments.count("limit", limit))

    def rising(self, *, days: int = 1, limit: int = 10) -> Results[Surge]:
        """The topics, and then the words, that the stream's last `days` have far more of than usual."""
        from .interests import trends

        with self._database.read() as session:
            names = {topic.id: topic.name for topic in queries.topics(session, retired=True)}
            posts = queries.latest_labelled(session, trends.SAMPLE_POSTS)
        return trends.rising(posts, names, arguments.count("days", days, 36500), arguments.count("limit", limit))

    def status(self) -> Status:
        with self._database.read() as session:
            return queries.status(session, len(inbox.waiting(self.path)))

    def relabel(self) -> int:
        """Bring the window's posts and their tags up to date. Returns how many changed topic."""
        self._writing.catch_up()
        return self._writing.pipeline.relabel()

    def retry_failed(self) -> int:
        """Try the posts that were set aside again, and return how many now have a label."""
        return self._writing.retry_failed()

    def forget(self, *, user: str | int | None = None, post_ids: Iterable[str | int] | None = None) -> int:
        """Erase posts from rows, tags, the model and the files. Returns how many there were."""
        whom = arguments.whom_to_forget(user, post_ids)
        with self._database.read() as session:
            queries.insist_on_id(session, whom["user"])
        return self._writing.forget(**whom)

    def prune(self, *, before: datetime | date | str) -> int:
        """Drop older posts but keep topic and tag history. Returns how many went."""
        limit = arguments.moment("before", before, self.settings.zone)
        return self._writing.prune(limit.day if limit.whole_day else limit.instant, by_day=limit.whole_day)

    def backup(self, destination: PathLike) -> None:
        """Copy the store to a new folder, which opens like any store."""
        from .storage.backup import back_up

        back_up(self._database, Path(destination).expanduser())

    def check(self, *, repair: bool = False) -> CheckReport:
        """Check the database, the checkpoints, and the counts against a recount."""
        from .ingest import health

        if not (self._writer or repair):
            return health.check(self._database, None)
        with self._writing.pipeline.exclusively():
            return health.repair(self._writing) if repair else health.check(self._database, self._writer)

    def report(self, output: PathLike | None = None, *, users: Iterable[str] = ()) -> str:
        """One self-contained HTML page, returned and also written to `output` if that is given."""
        from .report import render

        if output is not None:
            folder.insist_outside_stores(Path(output))
        users = [users] if isinstance(users, str | int) else users
        page = render(self._database, self.rising(days=7, limit=12), [arguments.user(user) for user in users])
        if output is not None:
            try:
                Path(output).write_text(page, encoding="utf-8")
            except OSError as error:
                raise StorageError(f"cannot write {output}: {error.strerror}") from error
        return page

    def to_pyldavis(self) -> Any:
        """The live topics as pyLDAvis data. Its topic n is `topic_coordinates["topic_id"][n - 1]`."""
        from .report.ldavis import prepare

        return prepare(self.engine)
