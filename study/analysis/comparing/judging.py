"""Verdicts on a study's systems, with the cases in which a test would mislead."""

from collections.abc import Collection, Iterable, Sequence

from study.analysis.comparing.samples import SampleReader, Scope
from study.analysis.results import Baseline, Config, System
from study.stats.corrections import Correction
from study.stats.samples import Sample
from study.stats.seed_noise import SeedNoise
from study.stats.verdicts import Verdict, judge


class Judge:
    """Gives verdicts on one scope, with the seed noise of these configs."""

    def __init__(
        self,
        reader: SampleReader,
        scope: Scope,
        configs: Iterable[Config],
        reference: Config | None,
    ) -> None:
        spec, self._reader, self.scope = reader.spec, reader, scope
        self._measure = spec.measures[scope.metric]
        has_margin = scope.metric == spec.verdict_metric
        self.margin = spec.settle.margin if spec.settle and has_margin else None
        self._samples: dict[System, Sample] = {}
        with_seeds = (config for config in configs if len(config.trials) > 1)
        family = self.sample(reference).family if reference else None
        self._noise = SeedNoise(map(self.sample, with_seeds), self._measure.near, family)

    def sample(self, system: System) -> Sample:
        if system not in self._samples:
            self._samples[system] = self._reader.sample(system, self.scope)
        return self._samples[system]

    def verdict(
        self,
        terms: Sequence[tuple[float, System]],
        correction: Correction,
        seeds: Collection[int] | None = None,
    ) -> Verdict:
        """With `seeds`, only those count."""
        comparisons = correction.comparisons
        configs = [system for _, system in terms if isinstance(system, Config)]
        if diverged := [config.label for config in configs if config.always_diverged]:
            note = f"Every seed of {' and '.join(diverged)} diverged, so there is no score."
            return Verdict(None, comparisons, note=note)
        samples = [(weight, self.sample(system)) for weight, system in terms]
        if seeds is not None:
            samples = [(w, s.on(seeds) if set(s.seeds) & set(seeds) else s) for w, s in samples]
        result = judge(samples, self._noise, correction, self._measure.better, self.margin)
        if result.low is not None and any(config.is_biased for config in configs):
            note = "One side has only the seed that it was tried on. Verdicts need other seeds."
            return Verdict(result.difference, comparisons, seeds=result.seeds, note=note)
        if any(config.diverged for config in configs):
            result = result.noting("Seeds that diverged are left out.")
        for _, system in terms:
            if isinstance(system, Baseline) and len(system.runs) == 1:
                result = result.noting(
                    f"{system.label} has one output, so its own training noise is unknown."
                )
        return result
