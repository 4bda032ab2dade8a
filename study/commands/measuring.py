"""For `study plan`: how long the trials that are left would take on this machine."""

import math
from typing import NamedTuple

from study.execution.gpu_probe.choice import Choice, choose, most_trials_on_a_card
from study.execution.gpu_probe.workload import training_of
from study.execution.machine import usable_cpus
from study.nmt import devices
from study.planning.estimate import Estimate, estimate
from study.planning.plan import Plan
from study.planning.planner import Planner
from study.planning.translating import translations_left
from study.spec.settings import Settings
from study.store.exports import stored_export
from study.trial import probe
from study.user_code import sources_for


class Measured(NamedTuple):
    cost: Estimate
    slots: int  # the trials that run at once
    device: str
    choice: Choice


def measure(planner: Planner, largest: Settings | None, trials: int) -> Measured:
    plan, resources = planner.plan, planner.plan.spec.resources
    device, slots = devices.device_for(resources.gpus), max(1, int(usable_cpus() / resources.cpus))
    choice = Choice()
    if device != "cpu":
        choice = _probe_card(plan, largest, trials) if largest else choice
        # Trials that share a card as the file says are taken to share its speed.
        slots = min(slots, devices.gpu_count() * choice.trials)
    slots = min(slots, resources.max_concurrent or slots)

    def time(settings: Settings, seconds: float) -> probe.Seconds:
        sample, _ = plan.corpus.sample_tokens(data := plan.corpus.data_for(settings))
        alone = probe.probe(settings, plan.corpus.load(data, sample), device, seconds)
        evaluation = alone.evaluation + choice.capture_seconds
        return alone._replace(update=alone.update * choice.slowdown, evaluation=evaluation)

    with devices.threads(math.ceil(resources.cpus)):
        cost = estimate(plan, planner.store.trials, planner.most_trials_to_settle(), time, slots)
        for translation in translations_left(plan):
            export = stored_export(plan.corpus.files, translation.model.digest)
            given = plan.corpus.texts.sample(translation.given)
            lines = sum(translation.sizes_left().values())
            cost = cost.plus(lines * probe.seconds_for_a_line(export, given, device), slots)
    return Measured(cost, slots, devices.describe(device), choice)


def _probe_card(plan: Plan, largest: Settings, trials: int) -> Choice:
    """On a sample of the corpus, whose tokens a plan does not make."""
    resources, cards = plan.spec.resources, devices.gpu_count()
    sample, scale = plan.corpus.sample_tokens(data := plan.corpus.data_for(largest))
    sources = sources_for(largest.applicable().values(), plan.study.sources)
    training = training_of(largest, sources, plan.corpus.load(data, sample), "cuda", scale)
    most = most_trials_on_a_card(resources, trials, cards, usable_cpus() / cards)
    return choose(training, resources, most)
