"""The one object that users hold. It checks their arguments, and delegates."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from . import arguments
from .days import day_number
from .errors import SettingsError, StorageError, StoreError
from .ingest import opening
from .ingest.encoding import StoreEncoder
from .ingest.writer import Writer
from .inputs.posts import IngestReport
from .results import (
    Alert,
    CheckReport,
    Inference,
    Neighbour,
    OnProgress,
    RelatedWord,
    Results,
    Status,
    Story,
    Suggestion,
    Surge,
    Tag,
    Topic,
    UserTopic,
)
from .settings import ENCODER_OBJECT, Settings, validate
from .storage import clock, events, folder, inbox, meta, tags, topics, user_sql, users, watches
from .storage.database import Database
from .storage.status import status
from .storage.user_sql import Parameters, Row
from .text.matching import Watch

if TYPE_CHECKING:
    from .ingest.callbacks import OnAlert, OnBatch
    from .ingest.loop import Follower
    from .ingest.model_store import ModelStore
    from .ingest.read_only_model import ReadOnlyModel
    from .sources.functions import Source

PathLike = str | os.PathLike[str]

_LONGEST_RISING_DAYS = 36_500

_inherited: list[Store] = []
"""Stores that a forked child has closed. Their files and locks are the parent's, and stay open."""


class Store:
    """A folder of posts, their topics, and their authors' interests. Safe to share among threads.

    Methods import what they need, so that a question in SQL never waits for Numba.
    """

    def __init__(
        self, database: Database, writer: Writer | None, encoder: StoreEncoder, cleanup: ExitStack
    ) -> None:
        self.path = database.folder
        self._database = database
        self._writer = writer
        self._encoder = encoder
        self._cleanup = cleanup
        self._followers: list[Follower] = []
        self._read_only_model: ReadOnlyModel | None = None

    @classmethod
    def open(cls, path: PathLike, *, readonly: bool = False, **settings: Any) -> Self:
        """Create a store, or resume it.

        Args:
            path: The store's folder.
            readonly: Open it beside its writer, to ask but not to change.
            **settings: Fields of `Settings`. They are kept, so reopening needs none.
        """
        given = validate(settings)
        home = Path(path).expanduser().absolute()
        encoder = given.get("encoder")
        if encoder == ENCODER_OBJECT:
            encoder = settings["encoder"]
        with ExitStack() as cleanup:
            if readonly:
                database, store_encoder = opening.open_for_reading(home, given, encoder, cleanup)
                return cls(database, None, store_encoder, cleanup.pop_all())
            writer = opening.open_for_writing(home, given, encoder, cleanup)
            return cls(writer.database, writer, writer.encoder, cleanup.pop_all())

    def close(self) -> None:
        """Stop following, write a checkpoint, and let another writer in."""
        if self._database.forked:
            _inherited.append(self)
            return
        if self._writer:
            self._writer.turn.insist_outside_callback()
        with self._cleanup:
            for follower in self._followers:
                follower.stop()
            self._read_only_model = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Store {self.path}{'' if self._writer else ' (read-only)'}>"

    @property
    def settings(self) -> Settings:
        with self._database.read() as tx:
            return meta.settings(tx)

    def _require_writer(self) -> Writer:
        self._database.insist_on_own_process()
        if not self._writer:
            raise StoreError(
                f"{self.path} is open read-only; use an Inbox to hand posts to its writer"
            )
        return self._writer

    def _models(self) -> "ModelStore | ReadOnlyModel":
        self._database.insist_on_own_process()
        if self._writer:
            return self._writer.models()
        if not self._read_only_model:
            from .ingest.read_only_model import ReadOnlyModel

            self._read_only_model = ReadOnlyModel(self._database)
        return self._read_only_model

    def ingest(self, posts: Any, *, on_progress: OnProgress | None = None) -> IngestReport:
        """Store and label posts. They are durable on return.

        Args:
            posts: An iterable of `Post`s, mappings, strings or token lists; one of those alone; a
                data frame; or a file's `Path`.
            on_progress: Called with the stage ("reading", "encoding" or "labelling"), the posts
                done, and their total if it is known.
        """
        return self._require_writer().ingest(posts, on_progress)

    def submit(self, posts: Any) -> IngestReport:
        """Store posts durably without waiting for their labels, which `follow` or `ingest` gives.

        Args:
            posts: As for `ingest`.
        """
        return self._require_writer().intake.submit(posts)

    def follow(
        self,
        source: "Source | PathLike | None" = None,
        *,
        every: float = 1.0,
        name: str | None = None,
        scheduler: Any = None,
        on_batch: "OnBatch | None" = None,
        on_alert: "OnAlert | None" = None,
    ) -> "Follower":
        """In the background, poll a source and label what is pending.

        Args:
            source: A file or folder, a `SqlSource`, or a function from a cursor to (posts, next
                cursor). With None, only submitted posts are labelled.
            every: Seconds between polls.
            name: What the source's cursor and health are kept under.
            scheduler: The host's APScheduler. Without one, the loop starts its own.
            on_batch: Called with the posts of each committed batch.
            on_alert: Called with each alert that has not yet been delivered under this name.
        """
        from .ingest.loop import Follower
        from .sources.functions import resolve_source

        resolved = resolve_source(source, name)
        self._followers = [follower for follower in self._followers if follower.running]
        if any(follower.name == resolved.name for follower in self._followers):
            raise SettingsError(
                f"{resolved.name} is already being followed; give another source its own name"
            )
        seconds = arguments.seconds("every", every)
        follower = Follower(
            self._require_writer(), resolved, seconds, scheduler, on_batch, on_alert
        )
        self._followers.append(follower)
        return follower

    def infer(self, texts: Any, users: Any = None) -> Results[Inference]:
        """The topics of texts, one result each. Nothing is stored or learned.

        Args:
            texts: Strings, token lists, `Post`s or mappings, or one of those alone.
            users: The author of them all, or of each, which matters to the user graph model.
        """
        from .core.inference import infer

        posts = arguments.posts_to_infer(texts, users)
        models = self._models()
        return infer(models.load_engine(), models.lock, posts, self._encoder.encode)

    def suggest_hashtags(
        self, text: str, *, user: str | int | None = None, limit: int = 5
    ) -> Results[Suggestion]:
        """Hashtags that recent posts like this one have carried.

        Args:
            text: The post.
            user: Its author, whose own hashtags are preferred.
            limit: How many to give.
        """
        from .core.inference import suggest_hashtags

        (post,) = arguments.posts_to_infer([text], [user])
        models = self._models()
        return suggest_hashtags(
            models.load_engine(), models.lock, post, arguments.count("limit", limit)
        )

    def sql(self, statement: str, parameters: Parameters | None = ()) -> Results[Row]:
        """Run one read-only statement.

        Args:
            statement: SQL on the public views.
            parameters: A list for its question marks, or a mapping for its names.
        """
        return user_sql.run_sql(self._database, statement, parameters)

    def stream_sql(
        self, statement: str, parameters: Parameters | None = ()
    ) -> AbstractContextManager[tuple[list[str], Iterator[Any]]]:
        """For large results: a context that gives the column names and an iterator of rows.

        Args:
            statement: As for `sql`.
            parameters: As for `sql`.
        """
        return user_sql.stream_sql(self._database, statement, parameters)

    def topics(self, *, retired: bool = False) -> Results[Topic]:
        """The live topics, largest first.

        Args:
            retired: Also give those that are over.
        """
        with self._database.read() as tx:
            return topics.described(tx, retired=retired)

    def rename_topic(self, topic_id: int, name: str | None) -> None:
        """Give a topic a name that stays.

        Args:
            topic_id: A live or retired topic.
            name: The name, or None to go back to its top words.
        """
        with self._require_writer().database.write() as tx:
            if not topics.rename(tx, arguments.count("topic_id", topic_id), arguments.name(name)):
                raise SettingsError(f"there is no topic {topic_id}")

    def user_tags(
        self, user: str | int, *, at: date | str | None = None, limit: int = 10
    ) -> Results[Tag]:
        """A user's interests, heaviest first.

        Args:
            user: An id or a name.
            at: Give them as they stood at the end of this day, and not now.
            limit: How many to give.
        """
        limit = arguments.count("limit", limit)
        with self._database.read() as tx:
            user_id = users.id_of(tx, arguments.user(user))
            if at is None:
                return tags.present_tags(tx, user_id, limit)
            day = arguments.moment("at", at, meta.settings(tx).zone).day
            return tags.tags_on(tx, user_id, day_number(day), limit)

    def user_topics(self, user: str | int, *, limit: int = 10) -> Results[UserTopic]:
        """The topics that a user writes of, by their share.

        Args:
            user: An id or a name.
            limit: How many to give.
        """
        with self._database.read() as tx:
            user_id = users.id_of(tx, arguments.user(user))
            return tags.topics_of(tx, user_id, arguments.count("limit", limit))

    def user_tag_history(self, user: str | int) -> Results[Row]:
        """What each day's posts showed of a user, oldest first.

        Args:
            user: An id or a name.
        """
        with self._database.read() as tx:
            return tags.history(tx, users.id_of(tx, arguments.user(user)))

    def similar_users(self, user: str | int, *, limit: int = 10) -> Results[Neighbour]:
        """The recently active users whose topics and tags are most like this user's.

        Args:
            user: An id or a name.
            limit: How many to give.
        """
        from .interests.likeness import similar_users

        with self._database.read() as tx:
            user_id = users.id_of(tx, arguments.user(user))
            interests = tags.recent_interests(tx, user_id)
        return similar_users(interests, user_id, arguments.count("limit", limit))

    def influences(self, user: str | int) -> Results[Neighbour]:
        """Who shapes a user's topics, the user included. Needs model="ugtm".

        Args:
            user: An id or a name.
        """
        if self.settings.model != "ugtm":
            raise SettingsError(
                "influences come from the user graph model; create the store with model='ugtm'"
            )
        with self._database.read() as tx:
            return users.influences(tx, users.id_of(tx, arguments.user(user)))

    def add_links(self, links: Iterable[Sequence[Any]]) -> None:
        """Add edges, such as follows, to the user graph.

        Args:
            links: Each is (user, other) or (user, other, weight).
        """
        self._require_writer().add_edges(arguments.links(links))

    def rising(
        self, *, at: date | str | None = None, days: int = 1, limit: int = 10
    ) -> Results[Surge]:
        """The topics, and then the words, that the stream has far more of than usual.

        Args:
            at: Ask as of the end of this day, and not of the stream's present.
            days: How many days up to then count as recent.
            limit: How many topics, and how many words, to give.
        """
        from .interests.trends import TrendConfig, rising

        config = TrendConfig()
        days = arguments.count("days", days, _LONGEST_RISING_DAYS)
        day = self._day("at", at)
        with self._database.read() as tx:
            names = {topic.id: topic.name for topic in topics.described(tx, retired=True)}
            posts = clock.latest_labelled(tx, config.sample_posts, day)
        return rising(posts, names, (day, days), arguments.count("limit", limit), config)

    def _day(self, what: str, value: date | str | None) -> str | None:
        return None if value is None else arguments.moment(what, value, self.settings.zone).day

    def events(
        self, since: date | str | None = None, until: date | str | None = None
    ) -> Results[Story]:
        """The stories that several authors took up at once, in order of their start.

        Args:
            since: Only those with a post on this day or later.
            until: Only those that had started by the end of this day.
        """
        days = self._day("since", since), self._day("until", until)
        with self._database.read() as tx:
            return events.described(tx, *days)

    def watch(
        self, name: str, words: Iterable[str] | str, *, exclude: Iterable[str] | str = ()
    ) -> int:
        """Keep track of the posts with some words, and return how many stored ones have them.

        Args:
            name: What the watch is called. It replaces any other of that name.
            words: A post needs any one of these words or phrases.
            exclude: It must have none of these.
        """
        new = Watch(0, arguments.phrases("words", words, 1), arguments.phrases("exclude", exclude))
        return self._require_writer().watch(arguments.required_name(name), new)

    def unwatch(self, name: str) -> None:
        """End a watch. Its alerts stay.

        Args:
            name: What the watch is called.
        """
        if not self._require_writer().unwatch(arguments.required_name(name)):
            raise SettingsError(f"there is no watch called {name}")

    def related_words(self, words: Iterable[str] | str, *, limit: int = 10) -> Results[RelatedWord]:
        """The words that the stream uses most like these, such as to add to a watch.

        Args:
            words: One or more words.
            limit: How many to give.
        """
        from .core.inference import related_words

        given, models = arguments.phrases("words", words, 1), self._models()
        return related_words(
            models.load_engine(), models.lock, given, arguments.count("limit", limit)
        )

    def alerts(self, *, after: int = 0) -> Results[Alert]:
        """New events and watches' surges, oldest first.

        Args:
            after: Give only those with a higher `alert_id`.
        """
        with self._database.read() as tx:
            return watches.alerts_after(tx, arguments.count("after", after) if after else 0)

    def status(self) -> Status:
        """Counts, the backlog, each source's health, and the settings."""
        with self._database.read() as tx:
            return status(tx, len(inbox.waiting(self.path)))

    def relabel(self) -> int:
        """Bring the window's posts and their tags up to date. Returns how many changed topic."""
        return self._require_writer().relabel()

    def retry_failed(self) -> int:
        """Try the posts that were set aside again, and return how many now have a label."""
        return self._require_writer().retry_failed()

    def forget(
        self, *, user: str | int | None = None, post_ids: Iterable[str | int] | None = None
    ) -> int:
        """Erase posts from rows, tags, the model and the files, and return how many were stored.

        Args:
            user: The id of a user, all of whose posts so far are to go.
            post_ids: The ids of posts that are to go.
        """
        whom = arguments.whom_to_forget(user, post_ids)
        with self._database.read() as tx:
            users.insist_on_id(tx, whom["user"])
        return self._require_writer().forget(**whom)

    def prune(self, *, before: datetime | date | str) -> int:
        """Drop old posts but keep topic and tag history, and return how many went.

        Args:
            before: A day or a time. Posts from before it go.
        """
        limit = arguments.moment("before", before, self.settings.zone)
        return self._require_writer().prune(
            limit.day if limit.whole_day else limit.instant, by_day=limit.whole_day
        )

    def backup(self, destination: PathLike) -> None:
        """Copy the store, even while it runs.

        Args:
            destination: A new or empty folder, which then opens like any store.
        """
        from .storage.backup import back_up

        back_up(self._database, Path(destination).expanduser())

    def check(self, *, repair: bool = False) -> CheckReport:
        """Check the database, the checkpoints, and the counts against a recount.

        Args:
            repair: Make again whatever can be made from the stored posts.
        """
        from .ingest import health

        if not (self._writer or repair):
            return health.check(self._database, None)
        writer = self._require_writer()
        with writer.turn.take():
            return (
                health.repair(writer) if repair else health.check(self._database, writer.models())
            )

    def report(self, output: PathLike | None = None, *, users: Iterable[str] = ()) -> str:
        """One self-contained HTML page on the store.

        Args:
            output: A file to write the page to, besides returning it.
            users: Users to show besides the busiest.
        """
        from .report import render

        if output is not None:
            folder.insist_outside_stores(Path(output))
        named = [users] if isinstance(users, str | int) else users
        page = render(
            self._database, self.rising(days=7, limit=12), [arguments.user(user) for user in named]
        )
        if output is not None:
            try:
                Path(output).write_text(page, encoding="utf-8")
            except OSError as error:
                raise StorageError(f"cannot write {output}: {error.strerror}") from error
        return page

    def to_pyldavis(self) -> Any:
        """Live topics as pyLDAvis data. Its topic n is `topic_coordinates["topic_id"][n - 1]`."""
        from .report.ldavis import prepare

        models = self._models()
        return prepare(models.load_engine().model, models.lock)
