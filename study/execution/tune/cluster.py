"""Whether a cluster can run a study at all, checked before anything is trained."""

import logging
import math
import socket
import uuid
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.errors import InputError, StudyError
from study.execution.memory import MemoryCapacity, capacity_here
from study.spec.schema import Resources
from study.store.files import Files

log = logging.getLogger(__name__)
_CHECK_SECONDS = 60
_AUTOSCALING_HEADROOM = 8  # trials that wait in Ray's queue, which is what makes a cluster grow
SHARED_STORE_ADVICE = (
    "Put the store on a folder that every node mounts at the same path, or on S3 with "
    "credentials on every node."
)
Capacity = dict[str, float]


@dataclass(frozen=True)
class Placement:
    cpus: float
    gpus: float
    autoscales: bool
    max_concurrent: int | None = None
    needs_gpu: bool = False
    cuda_graphs: bool = False

    def fitting(self, node: Capacity) -> int:
        """How many trials a node can run at once."""
        by_cpu = math.floor(node.get("CPU", 0) / self.cpus + 1e-6)
        if not self.gpus:
            return by_cpu
        return min(by_cpu, int(node.get("GPU", 0)) * math.floor(1 / self.gpus + 1e-6))

    def as_resources(self) -> Resources:
        """With nothing left to `auto`."""
        return Resources(
            cpus=self.cpus, gpus=self.gpus, require_gpu=self.needs_gpu, cuda_graphs=self.cuda_graphs
        )

    def most_running(self, slots: int) -> int:
        """At least one, which waits in Ray's queue until a node has room for it."""
        most = slots + _AUTOSCALING_HEADROOM if self.autoscales else max(1, slots)
        return min(most, self.max_concurrent or most)


def _live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def capacities() -> dict[str, Capacity]:
    """Of each live node, by its id."""
    return {node["NodeID"]: node["Resources"] for node in _live_nodes()}


def _node_types_to_come() -> list[Capacity]:
    """What Ray's autoscaler may add. Its first version does not say."""
    config = ray._private.state.state.get_cluster_config()
    groups = config.node_group_configs if config else ()
    return [dict(group.resources) for group in groups if group.max_count]


def place(resources: Resources, is_own_machine: bool) -> Placement:
    """Under `gpus: auto` a trial has a whole card, until a probe finds better."""
    present = [*capacities().values()]
    to_come = [] if resources.autoscale is False else _node_types_to_come()
    gpus = resources.gpus
    if gpus is None:
        has_gpus = any(node.get("GPU") for node in present + to_come)
        gpus = 1.0 if has_gpus or resources.needs_gpu else 0.0
    # Nobody rents a cluster's GPUs to train on its CPUs.
    needs_gpu = resources.needs_gpu or (
        gpus > 0 and resources.require_gpu is None and not is_own_machine
    )
    placement = Placement(
        resources.cpus,
        gpus,
        bool(resources.autoscale),
        resources.max_concurrent,
        needs_gpu,
        bool(resources.cuda_graphs),
    )
    if any(map(placement.fitting, to_come)):
        placement = replace(placement, autoscales=True)
    if not any(map(placement.fitting, present)):
        if not placement.autoscales:
            most = {kind: max(node.get(kind, 0) for node in present) for kind in ("CPU", "GPU")}
            raise InputError(
                f"a trial needs {resources.cpus:g} CPUs and {gpus:g} GPUs, and no node has that: "
                f"the most are {most['CPU']:g} CPUs and {most['GPU']:g} GPUs. Lower `resources`, "
                "add a node, or write `resources: {autoscale: true}` if the cluster will add one."
            )
        log.info("No node fits a trial yet. Waiting for the cluster to add one.")
    return placement


def _check_node(location: str, token: str, resources: Resources) -> str | MemoryCapacity:
    """Runs on each node, and says what is wrong there, or else what memory a trial has."""
    import importlib.util

    needed = ["torch", "sentencepiece", "sacrebleu", "safetensors", "scipy"]
    needed += ["langcodes", "regex", "xopen"]
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        return f"{socket.gethostname()} lacks {', '.join(missing)}. Install nmt-study there."
    try:
        files = Files(location)
        if files.read(f"checks/{token}/driver") is None:
            return f"{socket.gethostname()} does not see {files.show('')}. {SHARED_STORE_ADVICE}"
        files.write(f"checks/{token}/{uuid.uuid4().hex}", b"node")
    except StudyError as error:
        return f"On {socket.gethostname()}: {error} {SHARED_STORE_ADVICE}"
    return capacity_here(resources)


def check_nodes(placement: Placement, files: Files, resources: Resources) -> list[MemoryCapacity]:
    token, memories = uuid.uuid4().hex, []
    files.write(f"checks/{token}/driver", b"driver")
    check = ray.remote(num_cpus=0, max_retries=0)(_check_node)
    nodes = {
        check.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)
        ).remote(files.location, token, resources): node["NodeManagerAddress"]
        for node in _live_nodes()
        if placement.fitting(node["Resources"])
    }
    try:
        ready, late = ray.wait(list(nodes), num_returns=len(nodes), timeout=_CHECK_SECONDS)
        for answer in late:
            log.warning("Node %s did not answer the check of the store.", nodes[answer])
        for answer in ready:
            try:
                reply = ray.get(answer)
            except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
                last_line = str(error).strip().splitlines()[-1]
                reply = f"{last_line}. Install nmt-study's requirements there."
            except ray.exceptions.RayError:
                continue  # a node that has just died is Ray's business
            if isinstance(reply, str):
                raise StudyError(f"Node {nodes[answer]} cannot run trials. {reply}")
            memories.append(reply)
    finally:
        files.delete_folder(f"checks/{token}")
    return memories if len(memories) == len(nodes) else []
