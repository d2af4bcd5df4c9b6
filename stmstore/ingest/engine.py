"""Text, model and tagger joined up: stored rows in, an outcome out. It never sees the database."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..bags import PHRASE, Array, Bags, State, spans
from ..interests.tagger import Tagger, Tags, topic_word_tags
from ..models import hashtags
from ..models.choice import build_model
from ..models.clock import NEVER
from ..models.labelling import LEADING, Labels
from ..models.terms import Fit, Lesson, Past
from ..models.topics import WordWeights
from ..models.window import Batch, Tie
from ..posts import Dating
from ..results import Inference, Results, Suggestion
from ..settings import Settings
from ..storage.arrivals import Rows
from ..storage.labels import Outcome
from ..text.cleaning import Cleaned
from ..text.keywords import Extracted, Extractor
from ..times import day_number
from .collector import collector_paused

YOUNG_POSTS = 16_000
"""Up to this size a store refits and relabels all its posts as it grows."""

_MOST_TIES_PER_POST = 20
_INFER_CHUNK = 4000
_SHOWN_WORDS = 10


class Directory(NamedTuple):
    """What the store knows of users, as far as a batch needs it."""

    users_called: Callable[[Iterable[str]], Mapping[str, str]]
    supplied_links: Callable[[Iterable[str]], Mapping[str, Sequence[tuple[str, float]]]]
    forgotten_names: Callable[[Iterable[str]], Mapping[str, int]]


def _day_numbers(rows: Rows) -> Array:
    return np.fromiter(map(day_number, rows.days), np.int32, len(rows.days))


class Reading(NamedTuple):
    """Posts after the text stage. Their texts are no longer held."""

    rows: Rows
    keywords: Bags
    kinds: Array
    markers: Bags
    ties: list[Tie]
    unlearned: Array = np.zeros(0, np.int64)
    """The positions of the posts that the model labels without learning them."""

    @classmethod
    def join(cls, parts: Sequence["Reading"]) -> "Reading":
        if len(parts) == 1:
            return parts[0]
        ties, posts = [], 0
        for part in parts:
            ties += [(post + posts, other, relation, weight) for post, other, relation, weight in part.ties]
            posts += part.keywords.posts
        return cls(
            Rows(*(list(chain(*column)) for column in zip(*(part.rows for part in parts), strict=True))),
            Bags.join([part.keywords for part in parts]),
            np.concatenate([part.kinds for part in parts]),
            Bags.join([part.markers for part in parts]),
            ties,
        )

    @property
    def worded(self) -> Array:
        """The positions of the posts that a model can learn from."""
        return self.keywords.sizes.nonzero()[0]

    @property
    def learned(self) -> Array:
        return np.setdiff1d(self.worded, self.unlearned) if len(self.unlearned) else self.worded

    def batch(self, positions: Array) -> Batch:
        words = self.keywords.where(self.kinds != PHRASE)
        on_clock = np.array(self.rows.datings, np.int8) <= Dating.ARRIVAL
        return Batch(words, self.rows.users, _day_numbers(self.rows), on_clock, self.markers, self.ties).take(positions)


def _with_names_ended(texts: Sequence[str], extras: Iterable[tuple[int, Mapping[str, Any]]]) -> list[str]:
    """Some collectors delete spaces, so that only their list of mentions shows where a name ends."""
    ended = list(texts)
    for index, extra in extras:
        names = [name for name in extra.get("mentions", ())[:_MOST_TIES_PER_POST] if name]
        if names and " " not in ended[index]:
            longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
            ended[index] = re.sub(f"@(?:{longest_first})(?![:：])", r"\g<0> ", ended[index])
    return ended


class Engine:
    def __init__(self, settings: Settings, state: State | None = None, adaptive: bool = True) -> None:
        self.settings = settings
        self.extractor = Extractor(
            mode=settings.keywords,
            segmenter=settings.segmenter,
            stop_words=settings.stop_words,
            user_words=settings.user_words,
            slang=settings.slang,
            keep_mentions=settings.keep_mentions,
            min_keywords=settings.min_keywords,
        )
        self.model = build_model(settings, adaptive=adaptive)
        self.tagger = Tagger()
        # Held while the model's arrays may move. Sampling only changes counts in place.
        self.reshaping = threading.Lock()
        if state:
            self.extractor.phrases.restore(state["phrases"])
            self.model.restore(state["model"])
            self.tagger.restore(state["tagger"])

    def __reduce__(self) -> tuple[Any, ...]:
        """For scikit-learn and Dask. A store itself never pickles."""
        return Engine, (self.settings, self.state(), self.model.recipe.adaptive)

    def state(self, phrases: State | None = None, model: State | None = None) -> State:
        """The text stage and the model run ahead of the tagger, so a caller may pass their earlier states."""
        phrases, model = phrases or self.extractor.phrases.state(), model or self.model.state()
        return {"phrases": phrases, "model": model, "tagger": self.tagger.state()}

    def extract_rows(self, rows: Rows, *, learn: bool = False) -> Extracted:
        extras = [(index, extra) for index, extra in enumerate(rows.extras) if extra]
        return self.extractor.extract(
            _with_names_ended(rows.texts, extras),
            learn=learn,
            hashtags={index: extra["hashtags"] for index, extra in extras if "hashtags" in extra},
            tokens={index: extra["tokens"] for index, extra in extras if "tokens" in extra},
        )

    def read(self, rows: Rows, directory: Directory) -> Reading:
        keywords, kinds, cleaned = self.extract_rows(rows, learn=True)
        markers = [post.hashtags and [f"#{tag}" for tag in post.hashtags] for post in cleaned]
        if self.settings.relations.get("link"):
            markers = [[*tags, *dict.fromkeys(post.links)] for tags, post in zip(markers, cleaned, strict=True)]
        ties = self._ties(rows, cleaned, directory) if any(rows.users) else []
        return Reading(rows._replace(texts=()), keywords, kinds, Bags.of(markers), ties)

    def _ties(self, rows: Rows, cleaned: Sequence[Cleaned], directory: Directory) -> list[Tie]:
        named: list[tuple[int, str, str]] = []
        for index, (post, extra, user) in enumerate(zip(cleaned, rows.extras, rows.users, strict=True)):
            if user and (extra or post.mentions or post.answered):
                if answered := extra and extra.get("reply_to_user") or post.answered:
                    named.append((index, answered, "reply"))
                mentions = dict.fromkeys([*extra.get("mentions", ()), *post.mentions] if extra else post.mentions)
                named += [(index, name, "mention") for name in mentions][:_MOST_TIES_PER_POST]
        forgotten = directory.forgotten_names({name for _, name, _ in named}) if named else {}
        if forgotten:
            named = [tie for tie in named if rows.seqs[tie[0]] > forgotten.get(tie[1], -1)]
        known = directory.users_called({name for _, name, _ in named}) if named else {}
        ties = [(index, known.get(name, name), relation, 1.0) for index, name, relation in named]
        ties = [tie for tie in ties if tie[1] != rows.users[tie[0]]]
        if self.settings.model == "ugtm":
            supplied = directory.supplied_links(set(filter(None, rows.users)))
            for index, user in enumerate(rows.users if supplied else ()):
                ties += [(index, other, "follow", weight) for other, weight in supplied.get(user or "", ())]
        return ties

    def begin(self, reading: Reading, afresh: tuple[Past, Fit] | None = None) -> Reading:
        """Returns the reading with the posts marked that are to stay out of the window."""
        if not len(reading.worded):
            return reading
        batch = reading.batch(reading.worded)
        with self.reshaping:
            if afresh:
                self.model.begin_afresh(batch, *afresh)
                return reading
            if self.model.recipe.adaptive:
                learnable = self.model.clock.learnable(batch, self.settings.window, YOUNG_POSTS)
                reading = reading._replace(unlearned=reading.worded[~learnable])
                batch = batch.take(learnable.nonzero()[0])
            if batch.words.posts:
                self.model.begin(batch)
        return reading

    def sample(self, reading: Reading) -> None:
        if len(reading.learned):
            self.model.sample()

    def finish(self, reading: Reading) -> Lesson:
        with self.reshaping:
            lesson = self.model.finish() if len(reading.learned) else Lesson()
            if len(reading.unlearned):
                batch = reading.batch(reading.unlearned)
                lesson.unlearned = self.model.infer(batch.words, batch.users, must_label=True)
            lesson.today = self.model.clock.today
        return lesson

    def conclude(self, reading: Reading, lesson: Lesson) -> Outcome:
        """Tag a finished batch and put it in the form to store. The model may be on its next batch."""
        rows, keywords, learned = reading.rows, reading.keywords, reading.learned
        topics = np.zeros((keywords.posts, LEADING), np.int32)
        shares = np.zeros(topics.shape, np.float32)
        focus, novelty = np.ones(len(keywords.ids), np.float32), np.ones(keywords.posts, np.float32)
        changed = np.ones(keywords.posts, np.bool_)

        def fill(posts: Array, labels: Labels) -> None:
            entries = spans(keywords.starts, posts)
            topics[posts], shares[posts], focus[entries[reading.kinds[entries] != PHRASE]] = labels

        if len(learned):
            fill(learned, lesson.labels)
            novelty[learned], changed[learned] = lesson.novelty, lesson.labels.topics[:, 0] > 0
        if len(reading.unlearned):
            fill(reading.unlearned, lesson.unlearned)
        labels = Labels(topics, shares, focus)
        days = _day_numbers(rows)
        if lesson.today != NEVER:
            # A wild day would make every interest look long-standing.
            days[np.isin(rows.datings, (Dating.MISSING, Dating.FUTURE))] = lesson.today
        tags = self._tag(self.tagger, rows, days, keywords, reading.kinds, labels, novelty, lesson.words)
        links = lesson.ties
        if len(learned) < keywords.posts:
            places = learned.tolist()
            links = [(places[post], other, relation, weight) for post, other, relation, weight in links]
            tied_by_the_model = set(places)
            links += [tie for tie in reading.ties if tie[0] not in tied_by_the_model]
        spelt = np.fromiter([*tags.terms, ""], object)[tags.ids]
        return Outcome(keywords, changed, topics, shares, spelt, tags.weights, links)

    def _tag(
        self, tagger: Tagger, rows: Rows, days: Array, keywords: Bags, kinds: Array, labels: Labels, novelty: Array,
        top_words: Mapping[int, WordWeights],
    ) -> Tags:  # fmt: skip
        if self.settings.preset:
            words = [[word for word, _ in top_words.get(topic, ())] for topic in labels.topics[:, 0].tolist()]
            return topic_word_tags(words, labels.shares[:, 0])
        names = [extra and extra.get("user_name") or None for extra in rows.extras]
        return tagger.tag(keywords, kinds, labels.focus, novelty, rows.users, names, days)

    def label_frozen(self, rows: Rows, tagger: Tagger) -> tuple[Bags, Labels, Tags]:
        """Keywords and labels as `infer` gives them, and tags. Only the given tagger changes."""
        extracted = self.extract_rows(rows)
        labels = self.model.infer(extracted.for_models(), rows.users)
        focus = np.ones(len(extracted.kinds), np.float32)
        focus[extracted.kinds != PHRASE] = labels.focus
        labels, novelty = labels._replace(focus=focus), np.ones(len(rows.seqs), np.float32)
        tags = self._tag(
            tagger,
            rows,
            _day_numbers(rows),
            extracted.keywords,
            extracted.kinds,
            labels,
            novelty,
            self._top_words(labels),
        )
        return extracted.keywords, labels, tags

    def infer(self, rows: Rows) -> Results[Inference]:
        results: Results[Inference] = Results(Inference._fields)
        for start in range(0, len(rows.seqs), _INFER_CHUNK):
            with collector_paused():
                results += self._inferences(rows.take(range(start, min(start + _INFER_CHUNK, len(rows.seqs)))))
        return results

    def _inferences(self, rows: Rows) -> Iterator[Inference]:
        extracted = self.extract_rows(rows)
        with self.reshaping:
            labels = self.model.infer(extracted.for_models(), rows.users)
            top_words = self._top_words(labels)
        words = {topic: [word for word, _ in pairs[:_SHOWN_WORDS]] for topic, pairs in top_words.items()}
        shares = labels.shares.astype(np.float64).round(4).tolist()
        for topics, parts, keywords in zip(labels.topics.tolist(), shares, extracted.keywords.lists(), strict=True):
            mixture = dict(zip(topics, parts, strict=True))
            mixture.pop(0, None)
            yield Inference(topics[0] or None, mixture, list(words.get(topics[0], ())), keywords)

    def _top_words(self, labels: Labels) -> dict[int, WordWeights]:
        """The words of each topic that leads a post."""
        ids = self.model.topics.ids.tolist()
        return {topic: self.model.top_words(ids.index(topic)) for topic in set(labels.topics[:, 0].tolist()) if topic}

    def suggest_hashtags(self, rows: Rows, limit: int) -> Results[Suggestion]:
        words, (user,) = self.extract_rows(rows).for_models(), rows.users
        with self.reshaping:
            found = hashtags.suggest(self.model.window, words, user, limit)
        return Results(Suggestion._fields, map(Suggestion._make, found))
