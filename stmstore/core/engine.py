"""All that has been learned from a stream: its phrases, its topic model and its users' habits."""

from typing import Any

from ..arrays.bags import State
from ..interests.tagger import TagConfig, Tagger
from ..settings import Settings
from .assembly import NO_FEATURES, Features, build_model
from .tokenizing import TextStage


class Engine:
    """`learning.py` takes batches through it, and `inference.py` asks it about texts."""

    def __init__(
        self, settings: Settings, state: State | None = None, features: Features | None = None
    ) -> None:
        if features is None:
            features = NO_FEATURES if settings.preset else Features()
        self.settings = settings
        self.features = features
        self.text = TextStage(settings, state["text"] if state else None)
        self.model = build_model(settings, features)
        self.tagger = Tagger(TagConfig())
        if state:
            self.model.restore(state["model"])
            self.tagger.restore(state["tagger"])

    def __reduce__(self) -> tuple[Any, ...]:
        """For scikit-learn and Dask. A store itself never pickles."""
        return Engine, (self.settings, self.state(), self.features)

    def state(self, text: State | None = None, model: State | None = None) -> State:
        """The tokenizer and model run ahead of the tagger, so earlier states may be given."""
        return {
            "text": text or self.text.state(),
            "model": model or self.model.state(),
            "tagger": self.tagger.state(),
        }
