"""How many trials share a card, and whether they replay CUDA graphs."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from study.execution.gpu_probe.processes import CardProcess, ProbeFailed
from study.spec.schema import Resources
from study.wording import counted, show_duration, show_size

if TYPE_CHECKING:  # it imports torch, which a driver does without
    from study.execution.gpu_probe.workload import Training

_SHARING = (2, 4)
_SECONDS = 2.0  # for each speed
_ROOM = 1.2  # over the peak, for other batches and for fragments
_WORTHWHILE = 1.1  # the least gain in speed, so that noise decides nothing


@dataclass(frozen=True)
class Choice:
    trials: int = 1  # on one card
    cuda_graphs: bool = False
    reason: str = ""
    slowdown: float = 1.0  # a trial's time for an update, over that of an eager one alone
    capture_seconds: float = 0.0  # for each trial


def most_trials_on_a_card(resources: Resources, trials: int, cards: float, cpus: float) -> int:
    """More would wait for one of its `cpus`, or crowd one card and leave another idle."""
    each = min(trials, resources.max_concurrent or trials) / cards
    fitting = (n for n in _SHARING if n * resources.cpus <= cpus + 1e-6 and each > n / 2)
    return 1 if resources.gpus else max(fitting, default=1)


def choose(training: "Training", resources: Resources, most_trials: int) -> Choice:
    try:
        with ExitStack() as stack:
            return _Probe(training, resources, stack).choose(most_trials)
    except ProbeFailed as error:
        return without_a_probe(resources, str(error))


def without_a_probe(resources: Resources, cause: str) -> Choice:
    reason = f"The probe of the GPU failed ({cause}), so `auto` means a whole card and no graphs."
    return Choice(cuda_graphs=bool(resources.cuda_graphs), reason=reason)


class _Probe:
    def __init__(self, training: "Training", resources: Resources, stack: ExitStack) -> None:
        self._training, self._resources, self._stack = training, resources, stack
        self._reasons: list[str] = []

    def choose(self, most_trials: int) -> Choice:
        with CardProcess(self._training.workload) as process:
            process.ask("warm_up", False).answer()
            eager = process.ask("updates_per_second", _SECONDS).answer()
        if (graphs := self._resources.cuda_graphs) is None:
            graphs = self._try_graphs(eager)
        first = self._start()  # alone on the card, so that all memory in use is its own
        memory = first.ask("memory", graphs).answer() if self._resources.gpus is None else None
        each_shape = first.ask("warm_up", graphs).answer()
        capture = each_shape * self._training.captures if graphs else 0.0
        rates = {1: first.ask("updates_per_second", _SECONDS).answer()}
        trials = self._try_sharing(first, graphs, rates, most_trials, memory) if memory else 1
        reason = " ".join(reversed(self._reasons))
        return Choice(trials, graphs, reason, eager * trials / rates[trials], capture)

    def _start(self) -> CardProcess:
        return self._stack.enter_context(CardProcess(self._training.workload))

    def _try_graphs(self, eager: float) -> bool:
        workload, updates, captures = self._training
        try:
            if workload.settings.code_digest:
                raise ProbeFailed("the config has a module of your own")
            with CardProcess(workload) as process:
                if disagreement := process.ask("disagreement").answer():
                    raise ProbeFailed(disagreement)
                capture = captures * process.ask("warm_up", True).answer()
                rate = process.ask("updates_per_second", _SECONDS).answer()
        except ProbeFailed as error:
            self._reasons.append(f"CUDA graphs are off: {str(error).rstrip('.')}.")
            return False
        gain = updates / eager / (capture + updates / rate)
        self._reasons.append(
            f"CUDA graphs are {'on' if gain >= _WORTHWHILE else 'off'}: with "
            f"{show_duration(capture)} of capture, a trial is {gain:.2g} times as fast."
        )
        return bool(gain >= _WORTHWHILE)

    def _try_sharing(
        self,
        first: CardProcess,
        graphs: bool,
        rates: dict[int, float],
        most_trials: int,
        memory: tuple[float, float],
    ) -> int:
        """It adds each speed to `rates`, as that of all trials together."""
        (peak, card), processes, best = memory, [first], 1
        needs = f"a trial needs {show_size(peak)} of its {show_size(card)}"
        why = needs if most_trials > 1 else "the CPUs or the study have no more trials for it"
        for count in (n for n in _SHARING if n <= most_trials and n * _ROOM * peak <= card):
            processes += (new := [self._start() for _ in range(count - len(processes))])
            try:
                for process in [each.ask("warm_up", graphs) for each in new]:
                    process.answer()
                running = [process.ask("updates_per_second", _SECONDS) for process in processes]
                rates[count] = sum(process.answer() for process in running)
            except ProbeFailed as error:
                why = f"{count} together failed ({error})"
                break
            best = count if rates[count] >= _WORTHWHILE * rates[best] else best
            shown = best if best > 1 else count
            why = f"{shown} together are {rates[shown] / rates[1]:.2g} times as fast, and {needs}"
        self._reasons.append(f"Each GPU runs {counted(best, 'trial')} at a time: {why}.")
        return best
