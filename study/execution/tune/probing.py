"""The probe of a cluster's GPU, before a study starts."""

import logging
from dataclasses import replace

import ray

from study.data.info import CorpusInfo
from study.execution.gpu_probe.choice import Choice, choose, most_trials_on_a_card, without_a_probe
from study.execution.tune.cluster import Capacity, Placement, capacities
from study.planning.queue import TrialQueue
from study.prepare.corpus import PreparedCorpus
from study.progress import Meter
from study.spec.schema import Resources
from study.spec.settings import Settings
from study.store.files import Files
from study.user_code import Sources, sources_for

log = logging.getLogger(__name__)


def _probe(
    location: str,
    info: CorpusInfo,
    settings: Settings,
    sources: Sources,
    resources: Resources,
    trials: int,
) -> Choice | tuple[str, bool]:
    """Or why torch cannot use this GPU, and whether it could use none."""
    from study.execution.gpu_probe.workload import training_of
    from study.nmt import devices

    if problem := devices.probe_gpu():
        return problem, not devices.has_cuda()
    corpus = PreparedCorpus(Files(location), info)
    training = training_of(settings, sources, corpus.load(corpus.data_for(settings)), "cuda")
    nodes = capacities()
    here, cards = nodes[ray.get_runtime_context().get_node_id()], _cards(nodes)
    most = most_trials_on_a_card(resources, trials, cards, here["CPU"] / here["GPU"])
    return choose(training, resources, most)


def _cards(nodes: dict[str, Capacity]) -> float:
    return sum(node.get("GPU", 0) for node in nodes.values())


def probed(
    placement: Placement, queue: TrialQueue, largest: Settings | None, is_own_machine: bool
) -> Placement:
    """With a choice for each of `gpus` and `cuda_graphs` that is `auto`."""
    plan, resources = queue.plan, queue.plan.spec.resources
    if not placement.gpus:
        if resources.gpus is None:
            log.info("No GPU was found, so trials train on the CPUs.")
        return placement
    if not largest or None not in (resources.gpus, resources.cuda_graphs):
        return placement
    sources = sources_for(largest.applicable().values(), plan.study.sources)
    # A new process, so that it leaves nothing on the card.
    task = ray.remote(num_gpus=placement.gpus, num_cpus=placement.cpus, max_calls=1, max_retries=1)(
        _probe
    )
    reply = task.remote(
        queue.store.files.location,
        plan.study.corpus,
        largest,
        sources,
        resources,
        queue.trials_left,
    )
    meter = Meter("Measuring the GPU")
    try:
        while not ray.wait([reply], timeout=0.5)[0]:
            meter.add()
        choice = ray.get(reply)
    except ray.exceptions.RayError as error:
        choice = without_a_probe(resources, str(error).strip().splitlines()[-1][:300])
    except BaseException:
        # Never after the reply: cancelling a task as it ends can make Ray abort this process.
        ray.cancel(reply, force=True)
        raise
    if isinstance(choice, Choice):
        log.info("%s", choice.reason)
        gpus = placement.gpus if resources.gpus else 1 / choice.trials
        return replace(placement, gpus=gpus, cuda_graphs=choice.cuda_graphs)
    problem, has_no_cuda = choice
    is_only_gpu = _cards(capacities()) == 1
    if (
        is_own_machine
        and (has_no_cuda or is_only_gpu)
        and not (placement.needs_gpu or resources.gpus)
    ):
        log.warning("Trials train on the CPUs. %s", problem)
        return replace(placement, gpus=0.0)
    return placement  # each worker then says what is wrong with its own GPU
