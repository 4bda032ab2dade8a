"""The scope in which the fast kernels run, and what they keep from step to step.

Training and decoding open one around a batch. Outside it a model is plain torch, which can be
traced, and with which the fast kernels are compared.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from study.nmt.kernels.deduplication import ALL_DISTINCT, EqualRows

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class Scope:
    cache: dict[tuple[object, int], tuple[object, Any]] = field(default_factory=dict)
    # Beam search sets these before each step.
    equal_states: EqualRows = ALL_DISTINCT
    equal_tokens: EqualRows = ALL_DISTINCT


_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
current_scope = _scope.get


@contextmanager
def fast_kernels() -> Iterator[Scope]:
    """Weights must not change inside it, and it serves one backward pass."""
    scope = Scope()
    token = _scope.set(scope)
    try:
        yield scope
    finally:
        _scope.reset(token)
        scope.cache.clear()


def once_per_scope(function: Callable[P, R]) -> Callable[P, R]:
    """Keep the result for each first argument, by its identity. It must decide the others."""

    @wraps(function)
    def cached(*arguments: P.args, **keywords: P.kwargs) -> R:
        if (scope := current_scope()) is None:
            return function(*arguments, **keywords)
        cache, key = scope.cache, (function, id(arguments[0]))
        if key not in cache:
            # The entry goes with its argument, whose id may then be given to another.
            watcher = weakref.ref(arguments[0], lambda _: cache.pop(key, None))
            cache[key] = watcher, function(*arguments, **keywords)
        result: R = cache[key][1]
        return result

    return cached
