"""The model that a store's settings ask for."""

from ..settings import Settings
from .joint import JointModel
from .paper import PaperModel
from .stream import StreamModel
from .terms import Recipe
from .user_graph import UserGraphModel


def build_model(settings: Settings, *, adaptive: bool = True) -> StreamModel:
    recipe = Recipe(
        settings.topics, settings.window, settings.seed, settings.effort, settings.alpha, settings.beta, adaptive
    )
    if settings.model == "ugtm":
        return UserGraphModel(recipe, settings.relations)
    return PaperModel(recipe) if settings.preset else JointModel(recipe)
