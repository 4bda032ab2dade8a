"""The base classes for a score or an attention type of your own."""

from study.nmt.models.attention import Attention
from study.nmt.models.scores import Score

__all__ = ["Attention", "Score"]
