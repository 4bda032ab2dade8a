"""The beam's layout: which sentence each of the decoder's rows belongs to."""

from typing import NamedTuple

from torch import Tensor


class BeamLayout(NamedTuple):
    """N rows, in order, in a grid of B sentences by K slots. Empty slots cost no products."""

    sentences: int
    width: int
    slots_N: Tensor | None = None  # in the flattened grid; None where it is full

    def by_sentence(self, values_N: Tensor, filler: float = 0) -> Tensor:
        """From (N, X) to (B, K, X), or from (N, T, X) to (B, K·T, X)."""
        if self.slots_N is not None:
            grid = values_N.new_full((self.sentences * self.width, *values_N.shape[1:]), filler)
            values_N = grid.index_copy_(0, self.slots_N, values_N)
        return values_N.reshape(self.sentences, -1, values_N.shape[-1])

    def by_row(self, values_B: Tensor, *row_shape: int) -> Tensor:
        """The inverse of `by_sentence`."""
        values_N = values_B.reshape(self.sentences * self.width, *row_shape)
        return values_N if self.slots_N is None else values_N.index_select(0, self.slots_N)
