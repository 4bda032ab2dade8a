"""What a config trains on: one text or several, some of them repeated, or a sample of them."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from study.data.pairs import golden_stride
from study.spec.identity import digest_of

TextId = tuple[str, str]  # the digests of a source and its target


class Mixture(BaseModel):
    """It is named by its parts, so it is never stored as text, and can be named before they are."""

    model_config = ConfigDict(frozen=True)

    texts: tuple[TextId, ...]
    times: tuple[int, ...]  # that an epoch sees each
    sample: int | None = None  # of so many pairs, before any is repeated

    @classmethod
    def of(cls, times: Mapping[TextId, int], sample: int | None = None) -> Self:
        texts = tuple(sorted(times))
        return cls(texts=texts, times=tuple(times[text] for text in texts), sample=sample)

    def reversed(self) -> Self:
        """With sources and targets swapped."""
        return self.of(
            dict(zip((t[::-1] for t in self.texts), self.times, strict=True)), self.sample
        )

    @property
    def is_one_text(self) -> bool:
        return self.times == (1,) and not self.sample

    @property
    def id(self) -> TextId:
        if self.is_one_text:
            return self.texts[0]
        return digest_of(self.texts, self.times, self.sample, length=24), "mixture"


def is_in_sample(rows: NDArray[np.int64], total: int, sample: int) -> NDArray[np.bool_]:
    """A smaller sample is part of each larger one, and each is spread evenly through the rows."""
    return rows * golden_stride(total) % total < sample
