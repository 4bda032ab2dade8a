"""Which sentences make the batch of each training step."""

import numpy as np

from study.data.tokens import TokenPairs, batch_boundaries
from study.nmt.batches import Rows


class TrainingOrder:
    """The batch of any step follows from the seed, so a step number is the whole data position."""

    def __init__(self, pairs: TokenPairs, tokens: int, seed: int) -> None:
        self._pairs, self._seed = pairs, seed
        self._cuts = batch_boundaries(np.sort(pairs.target.lengths), tokens)
        self.steps_per_epoch = len(self._cuts) - 1
        self._shuffle(epoch=0)

    def rows(self, step: int) -> Rows:
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._shuffle(epoch)
        batch = self._batch_order[place]
        return self._sentence_order[self._cuts[batch] : self._cuts[batch + 1]]

    def _shuffle(self, epoch: int) -> None:
        random = np.random.default_rng([self._seed, epoch])
        source, target = self._pairs.source.lengths, self._pairs.target.lengths
        # Some jitter in the source length gives a sentence new neighbours in every epoch.
        self._sentence_order = np.lexsort((source + 3 * random.random(len(source)), target))
        self._batch_order = random.permutation(self.steps_per_epoch)
        self._epoch = epoch
