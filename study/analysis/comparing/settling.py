"""`settle`: a group-sequential test, which adds seeds to a comparison until it has a verdict.

The whole sequence is worked out again from the records each time. Each look sees only the seeds
that it had asked for, so neither the order of trials nor a kill can change a verdict.
"""

from dataclasses import dataclass, field

from study.analysis.comparing.judging import Judge
from study.analysis.comparing.questions import Key, Question, Questions
from study.analysis.comparing.samples import SampleReader, Scope
from study.analysis.results import Results
from study.spec.schema import StudySpec
from study.stats.corrections import at_each_look
from study.stats.verdicts import Verdict

_GROWTH = 1.5


def looks(spec: StudySpec) -> list[list[int]]:
    """The seeds of each look. From three, their numbers are 3, 5, 8, 12, 18 and so on."""
    most = spec.settle.max_seeds if spec.settle else 0
    seeds = spec.seeds_up_to(most)
    counts = [len(spec.seeds)]
    while counts[-1] < most:
        counts.append(min(most, max(counts[-1] + 2, round(counts[-1] * _GROWTH))))
    return [seeds[:count] for count in counts]


@dataclass
class Settlement:
    verdicts: dict[Key, Verdict] = field(default_factory=dict)  # of each one's last look
    open: set[Key] = field(default_factory=set)  # those that await seeds
    wanted: list[tuple[str, int]] = field(default_factory=list)  # each further config and seed
    missing: list[tuple[str, int]] = field(default_factory=list)  # those that have no record yet

    def verdict(self, question: Question) -> Verdict | None:
        opposite = self.verdicts.get(question.reversed().key)
        return self.verdicts.get(question.key) or (opposite and opposite.reversed())

    def is_open(self, question: Question) -> bool:
        return bool({question.key, question.reversed().key} & self.open)


def settle(results: Results, reader: SampleReader) -> Settlement:
    """It is empty until every trial of the first look has ended."""
    study, schedule = results.study, looks(results.spec)
    ended = {(record.task.config_id, record.task.seed) for record in results.records.values()}
    first = {(t.config_id, t.seed) for t in study.trials.values() if t.seed in results.spec.seeds}
    settlement = Settlement()
    if study.trials_to_come or not first <= ended:
        return settlement
    scope = Scope.of_verdicts(results.spec)
    # A seed that only selects is in no verdict.
    selecting = any(trial.role == "selection" for trial in study.trials.values())
    sizes = [len(seeds) - selecting for seeds in schedule]
    reached = dict.fromkeys(study.configs, 0)  # the look for which each config has its seeds
    next_look: dict[Key, int | None] = {}  # None once it has ended
    while True:
        seen = results.limited_to({key: schedule[look] for key, look in reached.items()})
        questions = Questions(seen)
        judge = Judge(reader, scope, seen.configs.values(), questions.reference)
        asked: dict[str, int] = {}
        settlement.open = set()
        # The best on validation can change, and with it the comparisons of a grid or a search.
        for question in (*questions.pairs, *questions.effects):
            key = opposite if (opposite := question.reversed().key) in next_look else question.key
            terms = [(weight, seen.configs[config_id]) for weight, config_id in key[0]]
            look = next_look.get(key, 0)
            while look is not None and all(reached[c.config_id] >= look for _, c in terms):
                corrections = at_each_look(question.comparisons, question.level, sizes)
                verdict = judge.verdict(terms, corrections[look], schedule[look])
                settlement.verdicts[key] = verdict
                can_gain = all(c.trials and not c.is_biased for _, c in terms)
                is_open = verdict.verdict == "inconclusive" and not verdict.sentences_needed
                look = look + 1 if is_open and can_gain and look + 1 < len(schedule) else None
            next_look[key] = look
            if look is not None:
                settlement.open.add(key)
                for _, config in terms:
                    known = asked.get(config.config_id, reached[config.config_id])
                    asked[config.config_id] = max(look, known)
        further = [
            (config_id, seed)
            for seed in schedule[-1]
            for config_id, look in asked.items()
            if seed in schedule[look][len(schedule[reached[config_id]]) :]
        ]
        settlement.wanted += further
        settlement.missing = [trial for trial in further if trial not in ended]
        if settlement.missing or not further:
            return settlement
        reached |= asked
