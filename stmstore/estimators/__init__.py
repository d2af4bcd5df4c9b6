"""scikit-learn estimators on the store's own text and model code, with no database."""

from .keywords import KeywordExtractor
from .topics import JointTopicModel, UserGraphTopicModel

__all__ = ["JointTopicModel", "KeywordExtractor", "UserGraphTopicModel"]
