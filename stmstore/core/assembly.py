"""Choose a model's parts from a store's settings, and join them up."""

from typing import NamedTuple

from ..models.counts import TopicCounts
from ..models.labellers.base import Labeller
from ..models.labellers.paper import DecisionConfig, PaperLabeller
from ..models.labellers.word_votes import LabelConfig, WordVoteLabeller
from ..models.online import OnlineTopicModel
from ..models.randomness import RandomState
from ..models.refitting import RefitConfig, Refitter
from ..models.samplers.base import Sampler
from ..models.samplers.joint import JointConfig, JointSampler, SizeCap
from ..models.samplers.paper import PaperConfig, PaperSampler
from ..models.samplers.user_graph import UserGraphSampler
from ..models.semantics import SemanticConfig, Semantics
from ..models.slots import TopicSlots
from ..models.spam import SpamConfig, SpamFilter
from ..models.sweeps import SweepConfig, SweepPlanner
from ..models.top_words import TopWords, TopWordsConfig
from ..models.tracker import TopicTracker, TrackerConfig
from ..models.user_graph import UserGraph, UserGraphConfig
from ..models.window import Window
from ..settings import Settings

# Spare slots let an event in while every topic is still busy: this many, or an eighth of the
# topics.
_LEAST_SPARE_SLOTS = 4
# The paper's windows: 10,000 posts and 100,000 biterms.
_PAPER_BITERMS_PER_POST = 10


class Features(NamedTuple):
    """What stmstore adds to the published models. Code can switch each off; no setting does."""

    word_vectors: bool = True
    fewer_topics_when_small: bool = True
    topic_tracker: bool = True
    spam_filter: bool = True
    size_cap: bool = True
    closing_sweep: bool = True
    small_batch_effort: bool = True
    recency: bool = True
    distinctive_words: bool = True


NO_FEATURES = Features._make(False for _ in Features._fields)
"""For the paper preset, and for the estimators, whose columns must stay put."""


def build_model(settings: Settings, features: Features) -> OnlineTopicModel:
    window = Window()
    random = RandomState(settings.seed)

    if settings.preset:
        slots = TopicSlots.two_models(settings.topics)
    else:
        slots = TopicSlots(settings.topics, spare=max(_LEAST_SPARE_SLOTS, settings.topics // 8))
    graph = None
    if settings.model == "ugtm":
        graph = UserGraph(
            _with_own_priors(UserGraphConfig(settings.relations), settings), window, slots
        )
    counts = TopicCounts(window, slots, extras=[graph] if graph else [])

    semantics = None
    if features.word_vectors:
        semantics = Semantics(SemanticConfig(), window, slots, random)

    sampler: Sampler
    labeller: Labeller
    label_config = LabelConfig() if features.recency else LabelConfig(recency_weight=0.0)
    if settings.preset:
        paper = PaperConfig(biterm_window=_PAPER_BITERMS_PER_POST * settings.window)
        paper = _with_own_priors(paper, settings)
        sampler = PaperSampler(paper, window, slots, counts, random)
        labeller = PaperLabeller(DecisionConfig(paper.alpha, paper.beta), window, slots, counts)
    elif graph:
        sampler = UserGraphSampler(graph, window, slots, counts, random)
        labeller = WordVoteLabeller(
            label_config, window, slots, counts, semantics, graph.author_prior
        )
    else:
        size_cap = SizeCap() if features.size_cap else None
        joint = JointConfig(settings.alpha, settings.beta, size_cap=size_cap)
        sampler = JointSampler(joint, window, slots, counts, random)
        labeller = WordVoteLabeller(label_config, window, slots, counts, semantics)

    sweep_config = SweepConfig(effort=settings.effort)
    if not features.closing_sweep:
        sweep_config = sweep_config._replace(closing_sweeps=0)
    if not features.small_batch_effort:
        sweep_config = sweep_config._replace(small_batch_effort=1)
    words_config = TopWordsConfig() if features.distinctive_words else TopWordsConfig.plain()
    top_words = TopWords(words_config, window, counts)
    tracker = None
    if features.topic_tracker:
        tracker = TopicTracker(TrackerConfig(), window, slots, counts, top_words, semantics, random)

    planner = SweepPlanner(sweep_config, window, sampler)
    refitter = Refitter(
        RefitConfig(fewer_when_small=features.fewer_topics_when_small),
        window,
        slots,
        counts,
        random,
        sampler,
        planner,
        labeller,
        top_words,
        semantics,
        tracker,
    )

    return OnlineTopicModel(
        window_size=settings.window,
        window=window,
        slots=slots,
        counts=counts,
        random=random,
        sampler=sampler,
        planner=planner,
        labeller=labeller,
        top_words=top_words,
        refitter=refitter,
        semantics=semantics,
        tracker=tracker,
        spam_filter=SpamFilter(SpamConfig(), window, random) if features.spam_filter else None,
        user_graph=graph,
    )


def _with_own_priors[Config: (PaperConfig, UserGraphConfig)](
    config: Config, settings: Settings
) -> Config:
    return config._replace(alpha=settings.alpha or config.alpha, beta=settings.beta or config.beta)
