"""CPU calibration: how much neighbours on its caches or its other thread slow this core now."""

import math
import time
from statistics import median

import torch


class Calibration:
    """Times a fixed piece of work like a decoder's. Its best time ever stands for an idle core."""

    def __init__(self) -> None:
        self.idle_seconds = math.inf
        self._weight, self._state = torch.full((512, 128), 0.01), torch.full((5, 128), 0.1)

    @torch.inference_mode()
    def seconds(self) -> float:
        times = []
        for _ in range(4):
            started = time.thread_time()
            for _ in range(8):
                a, b, c, _ = (self._state @ self._weight.T).chunk(4, -1)
                (a.sigmoid() * b.tanh() + c).softmax(-1).topk(5)
            times.append(time.thread_time() - started)
        self.idle_seconds = min(self.idle_seconds, *times)
        return median(times[1:])  # the first finds the caches cold
