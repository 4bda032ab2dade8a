"""Simulated studies whose true differences are known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from benchmarks.statistics.simulation import World
from study.metrics import aggregate
from study.store.records import Task

# These give the noise of the Multi30k ablation, as `measure_noise` in verdicts.py shows.
KNACK, LUCK, SEED_DEVIATION = 0.1, 0.21, 0.14
HOPELESS, FOUR_TIMES, EIGHT_TIMES = 0.87, 1.17, 2.39  # for a whole deviation of 0.9, 1.2 and 2.4
# These give the noise of the symmetric AER in the alignment study.
AER, AER_SEED_DEVIATION, AER_FOUR_TIMES = 0.13, 0.0035, 0.02


@dataclass(frozen=True)
class Scenario:
    text: str  # of the study file. Its configs are told apart by `layers`
    gains: tuple[float, ...] = ()  # by `layers`, and 0 for the rest
    noisy: tuple[tuple[int, float], ...] = ()  # `layers`, and that config's seed deviation
    margin: float | None = None
    sentences: int = 1000
    model: Callable[[dict], str] | None = None
    correlation: float = 0.0  # between configs' scores on one seed
    group: Callable[[dict], object] = lambda values: None  # it holds only within each

    def gain(self, values):
        return dict(enumerate(self.gains, start=1)).get(values["layers"], 0.0)

    def truth(self, question):
        return round(sum(weight * self.gain(config.values) for weight, config in question.terms), 9)

    def trial(self, number, task):
        """In the world of that number."""
        deviation = dict(self.noisy).get(task.values["layers"], SEED_DEVIATION)
        model = self.model and self.model(task.values)
        own = self.gain(task.values), deviation, model, self.correlation, self.group(task.values)
        record, outputs = trial_in(number, self.sentences, task.config_id, task.seed, *own)
        return record.model_copy(update={"task": task}), outputs


@dataclass(frozen=True)
class AerScenario(Scenario):
    """A gain lowers the AER."""

    sentences: int = 224

    def trial(self, number, task):
        world = World(number, self.sentences, KNACK, LUCK)
        record, outputs = world.trial(task)
        deviation = dict(self.noisy).get(task.values["layers"], AER_SEED_DEVIATION)
        expected = AER - self.gain(task.values)
        statistics = world.alignment(task, expected, deviation, self.correlation)
        outputs.statistics["aer"] = statistics
        record.metrics["aer"] = float(aggregate.aer(statistics.sum(0)))
        return record, outputs


@lru_cache(2000)  # scenarios that run side by side share most of their trials
def trial_in(number, sentences, config_id, seed, *arguments):
    names = {"trial_id": "", "weights_id": "", "values": {}, "data_digest": ""}
    task = Task(config_id=config_id, seed=seed, **names)
    return World(number, sentences, KNACK, LUCK).trial(task, *arguments)


def _ablation(gain):
    gains = 0, gain, 0, 0, 0, 0, -1.5, -4, -12, -22
    return replace(TEN_EQUAL, gains=gains, noisy=((9, HOPELESS), (10, HOPELESS)))


def _noisier(scenario, layers, deviation=FOUR_TIMES):
    return replace(scenario, noisy=(*scenario.noisy, (layers, deviation)))


TEN_EQUAL = Scenario("design: ablation\nspace: {layers: [2, 3, 4, 5, 6, 7, 8, 9, 10]}")
TWO = Scenario("space: {layers: [1, 2]}")
GRID = Scenario("space: {layers: [1, 2, 3], cell: [lstm, gru], encoder: [forward, reversed]}")
BOTH_WAYS = {
    "Ten-arm ablation": _ablation(1),
    "The same, one arm four times as noisy": _noisier(_ablation(1), 3),
    "The same, the base four times as noisy": _noisier(_ablation(1), 1),
    "Ten equal arms": TEN_EQUAL,
    "Ten equal arms, the base four times as noisy": _noisier(TEN_EQUAL, 1),
    "Two equal configs": TWO,
    "Two equal configs, one four times as noisy": _noisier(TWO, 2),
    "A grid of 12 equal configs, with its effects": GRID,
    "A grid of two models and two beam sizes": Scenario(
        "space: {layers: [1, 2], beam_size: [1, 5]}",
        noisy=((1, 0.5), (2, 0.5)),
        model=lambda values: str(values["layers"]),
    ),
    "A tuned ladder of equal steps": Scenario(
        "design: ladder\nsteps: [{name: a, layers: 2}, {name: b, layers: 3}]\n"
        "tune: {dropout: [0.1, 0.2, 0.3]}\nseeds: [1, 2, 3, 4]"
    ),
}
FOUR_ON_AER = AerScenario("design: ablation\nspace: {layers: [2, 3, 4]}\nverdict_metric: aer")
ON_AER = {
    "AER, four equal arms": FOUR_ON_AER,
    "AER, four equal arms, the base four times as noisy": _noisier(FOUR_ON_AER, 1, AER_FOUR_TIMES),
    "AER, four arms, of which one gains 0.03": replace(FOUR_ON_AER, gains=(0, 0.03)),
}
SCENARIOS = {
    **BOTH_WAYS,
    **{f"{name}, settled": replace(each, margin=1) for name, each in BOTH_WAYS.items()},
    "Ten equal arms, one that goes with no other": replace(
        TEN_EQUAL, group=lambda v: v["layers"] == 3 or None
    ),
    "A grid whose configs go together only if they have one cell": replace(
        GRID, group=lambda v: v["cell"]
    ),
    "Ten equal arms on two seeds, the base four times as noisy": _noisier(
        replace(TEN_EQUAL, text=f"{TEN_EQUAL.text}\nseeds: [1, 2]"), 1
    ),
    "Ten-arm ablation on two seeds, with a gain of 2": replace(
        _ablation(2), text=f"{TEN_EQUAL.text}\nseeds: [1, 2]"
    ),
    "Two equal configs, one eight times as noisy": _noisier(TWO, 2, EIGHT_TIMES),
    "A grid whose layers have effects that add up": replace(GRID, gains=(0, 1, -2)),
    "Nine arms at the margin, settled": replace(TEN_EQUAL, gains=(0, *[1] * 9), margin=1),
    "Two configs a margin apart, settled": replace(TWO, gains=(0, 1), margin=1),
    "Gain and margin of 0.5 on 3,500 sentences, settled": replace(
        _ablation(0.5), margin=0.5, sentences=3500
    ),
    **ON_AER,
    **{f"{name}, settled": replace(each, margin=0.02) for name, each in ON_AER.items()},
    "AER, three arms at the margin, settled": replace(
        FOUR_ON_AER, gains=(0, 0.02, 0.02, -0.02), margin=0.02
    ),
}
