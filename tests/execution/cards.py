"""Stand-in measurements of a card, in place of the probe's processes."""

from study.execution.gpu_probe.processes import ProbeFailed


class StandInCard:
    """`together` is the speed of one, two and four trials in all. An eager one makes 10 updates a
    second, and `graphs` is the speed-up of a captured one, or how it fails.
    """

    def __init__(self, peak=1e9, together=(1, 1.8, 3), graphs=3, capture_seconds=0.001):
        self.peak, self.graphs, self.capture_seconds = peak, graphs, capture_seconds
        self.together, self.running = dict(zip((1, 2, 4), together, strict=True)), []

    def __call__(self, workload):
        return _Process(self)


class _Process:
    def __init__(self, card):
        self.card = card

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def ask(self, method, *arguments):
        if method == "warm_up":
            (self.is_captured,) = arguments
        if method == "updates_per_second":
            if not all(each.method for each in self.card.running):
                self.card.running = []
            self.card.running.append(self)
        self.method = method
        return self

    def answer(self):
        card, method, self.method = self.card, self.method, None
        if method == "disagreement" and card.graphs == "crashes":
            raise ProbeFailed("its process died, or hung")
        if method == "memory" and card.peak is None:
            raise ProbeFailed("OutOfMemoryError: CUDA out of memory")
        if method == "updates_per_second" and not card.together[len(card.running)]:
            raise ProbeFailed("its process died, or hung")
        if method == "updates_per_second":
            count = len(card.running)
            speed = 10 * card.together[count] / count * (card.graphs if self.is_captured else 1)
            if not any(each.method for each in card.running):
                card.running = []
            return speed
        return {
            "memory": (card.peak, 16e9),
            "warm_up": card.capture_seconds,
            "disagreement": "a captured step is off by 0.4" if card.graphs == "differs" else None,
        }[method]
