"""Building a score or an attention type from the user's own class."""

from functools import partial
from typing import Any, TypeVar

from torch import Tensor, nn

from study import user_code
from study.errors import InputError
from study.spec.identity import code_digest

M = TypeVar("M", bound=nn.Module)
_allowed: dict[str | None, user_code.Sources] = {}


def allow(sources: user_code.Sources) -> None:
    """Models can be built only from code that was passed here."""
    _allowed[code_digest(sources)] = sources


def build(value: str, digest: str | None, base: type[M], size: int) -> M:
    if digest is None or digest not in _allowed:
        raise InputError(f"the code of {value} is not the one that this model was made with.")
    kind = user_code.load(value, _allowed[digest])
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise InputError(f"{value} must be a subclass of study.plugins.{base.__name__}.")
    if kind.forward is base.forward:
        raise InputError(f"{value} has no `forward`. Give it one.")
    module = kind(size)
    module.register_forward_hook(partial(_check_shape, value))
    return module


def _check_shape(value: str, module: nn.Module, given: tuple[Tensor, ...], result: Any) -> None:
    """Another shape might broadcast, and train on in silence."""
    is_score = len(given) == 2
    expected = (*given[0].shape[:2], given[1].shape[1]) if is_score else tuple(given[0].shape)
    returned = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
    if returned != expected:
        raise InputError(
            f"{user_code.place_of(module.forward)}: {value} returned {returned}. It must return a "
            f"tensor of shape (sentences, queries, source positions), here {expected}."
        )
