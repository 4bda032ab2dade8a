"""Which sentences make the batch of each training step."""

import numpy as np

from study.data.pairs import golden_stride
from study.data.tokens import TokenPairs, batch_boundaries
from study.nmt.batches import Rows

POOL_PAIRS = 1 << 17


class TrainingOrder:
    """The batch of any step follows from the seed, so a step number is the whole data position.

    Pairs are sorted by length one pool at a time, so that no step waits for the whole corpus. Each
    pool is spread evenly through the corpus, whose parts may be of different domains.
    """

    def __init__(self, pairs: TokenPairs, tokens: int, seed: int) -> None:
        self._pairs, self._seed, self._tokens, size = pairs, seed, tokens, len(pairs.target)
        self._pools = -(-size // POOL_PAIRS)
        self._stride = golden_stride(size) if self._pools > 1 else 1
        self._steps = np.array([len(self._cuts_of(self._pool(n))) - 1 for n in range(self._pools)])
        self.steps_per_epoch = int(self._steps.sum())
        self._first_step = self._end_step = 0  # of the pool that is sorted

    def rows(self, step: int) -> Rows:
        if not self._first_step <= step < self._end_step:
            self._sort_pool_of(step)
        batch = self._batch_order[step - self._first_step]
        return self._sentence_order[self._cuts[batch] : self._cuts[batch + 1]]

    def _pool(self, number: int) -> Rows:
        size = len(self._pairs.target)
        first, end = (size * n // self._pools for n in (number, number + 1))
        return np.arange(first, end) * self._stride % size

    def _cuts_of(self, rows: Rows) -> list[int]:
        return batch_boundaries(np.sort(self._pairs.target.lengths_of(rows)), self._tokens)

    def _sort_pool_of(self, step: int) -> None:
        epoch, place = divmod(step, self.steps_per_epoch)
        random = np.random.default_rng([self._seed, epoch])
        pools = random.permutation(self._pools)
        ends = np.cumsum(self._steps[pools])
        turn = int(np.searchsorted(ends, place, side="right"))
        if turn:
            random = np.random.default_rng([self._seed, epoch, turn])
        rows, steps = self._pool(pools[turn]), int(self._steps[pools[turn]])
        source, target = self._pairs.source.lengths_of(rows), self._pairs.target.lengths_of(rows)
        # Some jitter in the source length gives a sentence new neighbours in every epoch.
        self._sentence_order = rows[np.lexsort((source + 3 * random.random(len(rows)), target))]
        self._batch_order, self._cuts = random.permutation(steps), self._cuts_of(rows)
        self._end_step = step - place + int(ends[turn])
        self._first_step = self._end_step - steps
