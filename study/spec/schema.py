"""The shape of a study file."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import count, islice
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny, model_validator
from pydantic.functional_validators import AfterValidator, BeforeValidator, WrapValidator

from study.spec.designs import DESIGN_KINDS, DesignKind
from study.spec.measures import AER_METRICS, MEASURES, Measures, metric_title, user_measures
from study.spec.mixtures import CORPUS_NAME
from study.spec.requirements import Requirement
from study.spec.settings import Value
from study.spec.space import Axes, Range
from study.user_code import Reference

NAME_RULE = "Start with a letter or digit, and use up to 80 of those, spaces and , - _ ."
_TAKEN_SET_NAMES = ("train", "valid", "test", "aligned", "links", "maps")
_FIRST_FRESH_SEED = 1001


def is_valid_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w .,-]{0,79}", name)) and not name.endswith((" ", "."))


def _text_where(is_valid: Callable[[str], Any], otherwise: str) -> AfterValidator:
    def check(text: str) -> str:
        if not is_valid(text):
            raise ValueError(f"'{text}' {otherwise}")
        return text

    return AfterValidator(check)


def _seeds(seeds: Any) -> Any:
    if isinstance(seeds, int) and not isinstance(seeds, bool):
        counted = list(range(1, seeds + 1)) if seeds <= 10 else f"[1, 2, ..., {seeds}]"
        raise ValueError(
            f"seeds: {seeds} could be a count or a seed. "
            f"Write seeds: {counted} for {seeds} seeds, or seeds: [{seeds}] for that one."
        )
    if isinstance(seeds, list) and len(set(map(str, seeds))) < len(seeds):
        raise ValueError("a seed is listed twice, which would repeat its trials. Remove one.")
    return seeds


def _function(text: str) -> str:
    if not (reference := Reference.parse(text)):
        raise ValueError(f"'{text}' names no function. Write it as FILE.py:FUNCTION.")
    return str(reference)


def _encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'. Try latin-1, cp1252 or gbk.") from None
    return codecs.lookup(name).name


def named_sets(sets: Any) -> Any:
    """A list names sets of the built-in corpus, which have no files to give."""
    if isinstance(sets, str | list):
        names = [sets] if isinstance(sets, str) else sets
        if not all(isinstance(name, str) for name in names):
            raise ValueError("give each set under its name, such as `news: corpus/news`.")
        return dict.fromkeys(names)
    return {} if sets is None else sets


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def by_set(files: Any) -> Any:
    return files if isinstance(files, dict) else {"test": files}


def auto_as_none(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip().lower() == "auto" else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"a number is needed here, not {str(value).lower()}.")
    return value


_composed = AfterValidator(lambda name: unicodedata.normalize("NFC", name))  # macOS may not
_name = _text_where(
    is_valid_name, f"cannot be a study's name, since it names a folder. {NAME_RULE}"
)
_baseline_name = _text_where(is_valid_name, f"cannot name a baseline. {NAME_RULE}")
_metric_name = _text_where(
    lambda name: re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) and f"valid_{name}" not in MEASURES,
    "cannot name a metric. Use up to 40 small letters, digits and _, and none of bleu, chrf and "
    "perplexity.",
)
_set_name = _text_where(
    lambda name: re.fullmatch(r"\w[\w-]{0,39}", name) and name not in _TAKEN_SET_NAMES,
    "cannot name a set. Use up to 40 letters, digits, _ and -, and none of "
    f"{', '.join(_TAKEN_SET_NAMES)}.",
)
_corpus_name = _text_where(
    lambda name: re.fullmatch(CORPUS_NAME, name) and name != "train",
    "cannot name a corpus. Use up to 40 letters, digits, _ and -. `train` is the one beside "
    "`corpora`.",
)
_web_address = _text_where(
    re.compile(r"https?://\S+").fullmatch, "is no server's address. Write it as 'http://HOST:5000'."
)
_distinct = AfterValidator(lambda names: [*dict.fromkeys(names)])
_lower = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_listed = BeforeValidator(as_list)
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
_NotNegative = Annotated[float, Field(ge=0), BeforeValidator(_not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_boolean)]
Seeds = Annotated[list[Seed], Field(min_length=1, max_length=1000), BeforeValidator(_seeds)]
Text = Annotated[str, Field(min_length=1)]
BleuTokenizer = Literal["13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class SideFiles(_Section):
    source: Text
    target: Annotated[list[Text], Field(min_length=1), _listed]


def _part(part: Any, as_text: Callable[[Any], Any]) -> Any:
    return SideFiles.model_validate(part) if isinstance(part, dict | SideFiles) else as_text(part)


if TYPE_CHECKING:
    Files = list[str | SideFiles]
else:  # a union would put the names of its members into the places of errors
    _Part = Annotated[SerializeAsAny[Text], WrapValidator(_part)]  # or a prefix, or a table
    Files = Annotated[list[_Part], Field(min_length=1), _listed]


class TranslatedSpec(_Section):
    """Text in one language, and the export that makes its other side."""

    source: Annotated[list[Text], Field(min_length=1), _listed] | None = None
    target: Annotated[list[Text], Field(min_length=1), _listed] | None = None
    translate_with: Text

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.source) == bool(self.target):
            raise ValueError(
                "translate_with makes one side from the other. Give `source` alone to distill, or "
                "`target` alone to back-translate."
            )
        return self


def corpus_or_translated(corpus: Any, as_files: Callable[[Any], Any]) -> Any:
    if isinstance(corpus, dict) and corpus.keys() in ({"source"}, {"target"}):
        raise ValueError("this corpus has one side. Add the other, or `translate_with: EXPORT`.")
    is_translated = isinstance(corpus, dict) and corpus.keys() - {"source", "target"}
    if is_translated or isinstance(corpus, TranslatedSpec):
        return TranslatedSpec.model_validate(corpus)
    return as_files(corpus)


if TYPE_CHECKING:
    NamedCorpus = Files | TranslatedSpec
else:
    NamedCorpus = Annotated[SerializeAsAny[Files], WrapValidator(corpus_or_translated)]


class AlignmentSpec(_Section):
    text: Files | None = None  # without it, the links are the validation set's
    links: Text | None = None
    first_index: Literal[0, 1] | None = None
    swap: bool | None = None
    aligner: Annotated[Literal["eflomal"], _lower] | None = None
    symmetrize: bool = False

    @property
    def names_links(self) -> bool:
        return bool(self.links or self.aligner)

    @model_validator(mode="before")
    @classmethod
    def _from_prefix(cls, value: Any) -> Any:
        return {"text": value, "links": f"{value}.links"} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.symmetrize and not (self.text or self.names_links):
            return self  # for the toy corpus' own links
        if bool(self.aligner) == bool(self.links) or (self.aligner and self.text):
            raise ValueError("give a prefix, {text: PREFIX, links: FILE} or {aligner: eflomal}.")
        return self


class DataSpec(_Section):
    corpus: Annotated[Literal["toy", "multi30k"], _lower] | None = None
    source: Text | None = None
    target: Text | None = None
    train: Files | None = None
    corpora: dict[Annotated[str, _composed, _corpus_name], NamedCorpus] = {}
    valid: Files | None = None
    test: Files | None = None
    tests: Annotated[
        dict[Annotated[str, _set_name], Files | None], BeforeValidator(named_sets)
    ] = {}
    alignments: AlignmentSpec | None = None
    columns: Annotated[list[Text], Field(min_length=2, max_length=2)] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    limit: Count | None = None
    max_length: Count = 100
    keep_overlap: bool | None = None
    bleu_tokenizer: Annotated[BleuTokenizer, _lower] | None = None

    @property
    def symmetrize(self) -> bool:
        return bool(self.alignments and self.alignments.symmetrize)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.corpus and (self.train or self.valid or self.test):
            raise ValueError("give a built-in corpus or files of your own, not both.")
        if not self.corpus and not self.train:
            raise ValueError("data needs `train:` with your files, or `corpus: toy`.")
        if self.corpus != "multi30k" and None in self.tests.values():
            raise ValueError("give each of `tests` with its files, such as `news: corpus/news`.")
        if self.corpus == "toy" and (self.source or self.target):
            raise ValueError("the toy corpus has languages of its own. Remove source and target.")
        if self.alignments and not self.alignments.names_links and self.corpus != "toy":
            raise ValueError(
                "symmetrize needs reference links: add `text` and `links`, or `aligner: eflomal`."
            )
        if self.train and not (self.source and self.target):
            raise ValueError("data needs its languages, such as `source: de` and `target: en`.")
        if self.source and self.source == self.target:
            raise ValueError(f"source and target are both '{self.source}'. Name them apart.")
        return self


class Budget(_Section):
    configs: Count | None = None
    trial_hours: Amount | None = None
    tuning: Annotated[Count, Field(le=1000)] | None = None


class Settle(_Section):
    margin: Amount
    max_seeds: Annotated[int, Field(ge=2, lt=_FIRST_FRESH_SEED), BeforeValidator(_not_boolean)] = 12


# By set, a file for each seed. Without a set's name, they are translations of `test`.
BaselineFiles = Annotated[
    dict[str, Annotated[list[Text], Field(min_length=1), _listed]],
    Field(min_length=1),
    BeforeValidator(by_set),
]


class MetricSpec(_Section):
    function: Annotated[str, AfterValidator(_function)]
    better: Annotated[Literal["higher", "lower"], _lower] = "higher"

    @model_validator(mode="before")
    @classmethod
    def _from_function(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"function": value}


class Resources(_Section):
    """None is `auto`: what a probe of the card finds."""

    gpus: Annotated[_NotNegative | None, BeforeValidator(auto_as_none)] = None
    cpus: Amount = 1
    max_concurrent: Count | None = None
    autoscale: bool | None = None
    require_gpu: bool | None = None
    cuda_graphs: Annotated[bool | None, BeforeValidator(auto_as_none)] = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gpus and not 0.01 <= self.gpus <= 1:
            raise ValueError("a trial uses one GPU or a share of one. Give gpus from 0.01 to 1.")
        if self.cpus < 0.01 or (self.cpus > 1 and self.cpus % 1):
            raise ValueError("give cpus as a whole number, or as a share from 0.01 to 1.")
        return self

    @property
    def needs_gpu(self) -> bool:
        """`gpus: 0` overrides `require_gpu`, so that one change moves a study to the CPU."""
        is_required = bool(self.gpus) if self.require_gpu is None else self.require_gpu
        return is_required and self.gpus != 0


class Track(_Section):
    tensorboard: Text | None = None
    mlflow: Annotated[str, _web_address] | None = None


class Step(_Section):
    name: Text
    changes: dict[str, Value]


_VerdictMetric = Literal[
    "test_bleu", "test_chrf", "aer", "aer_shifted", "aer_posterior", "aer_symmetric"
]


class StudySpec(_Section):
    name: Annotated[str, _composed, _name]
    data: DataSpec
    base: dict[str, Value] = {}
    space: Axes = {}
    tune: Axes = {}
    steps: list[Step] = []
    design: Annotated[Literal["grid", "random", "search", "ablation", "ladder"], _lower] = "grid"
    seeds: Seeds = [1, 2, 3]
    objective: Annotated[list[Annotated[str, _lower]], Field(min_length=1), _listed] = [
        "valid_bleu"
    ]
    require: Annotated[list[Text], _listed] = []
    runtime: Annotated[Literal["pytorch", "onnx", "ctranslate2"], _lower] = "pytorch"
    verdict_metric: Annotated[_VerdictMetric, _lower] = "test_bleu"
    verdict_sets: Annotated[list[Text], Field(min_length=1), _listed, _distinct] = ["test"]
    baselines: dict[Annotated[str, _baseline_name], BaselineFiles] = {}
    metrics: dict[Annotated[str, _metric_name], MetricSpec] = {}
    settle: Settle | None = None
    budget: Budget = Budget()
    resources: Resources = Resources()
    track: Track = Track()
    early_stopping: bool | None = None
    checkpoint_seconds: Amount = 300

    @property
    def varied(self) -> list[str]:
        """The settings that the study asks about, without those that are only tuned."""
        stepped = (name for step in self.steps for name in step.changes)
        return list(dict.fromkeys([*self.space, *stepped]))

    def mentions(self, name: str) -> Iterator[tuple[tuple[str | int, ...], Value | Range]]:
        """Each value that it gives a setting, with the keys that lead to it."""
        if name in self.base:
            yield ("base", name), self.base[name]
        for section, axes in (("space", self.space), ("tune", self.tune)):
            axis = axes.get(name, [])
            yield from (((section, name), v) for v in ([axis] if isinstance(axis, Range) else axis))
        for number, step in enumerate(self.steps):
            if name in step.changes:
                yield ("steps", number, name), step.changes[name]

    @property
    def kind(self) -> DesignKind:
        return DESIGN_KINDS[self.design]

    @property
    def stops_early(self) -> bool:
        """Halving looks at quality alone, so it would cut the cheap end off a Pareto front, and
        stop the configs that meet a limit on a cost behind those that miss it.
        """
        if not self.kind.is_adaptive or self.early_stopping is False or self.objective[1:]:
            return False
        if self.verdict_metric == "test_chrf" and not self.early_stopping:  # it ranks by BLEU
            return False
        limited = {Requirement.parse(text).metric for text in self.require} - {"parameters"}
        return all(name.startswith("valid_") for name in (*self.objective, *limited))

    @property
    def measures(self) -> Measures:
        own = (user_measures(name, metric.better) for name, metric in self.metrics.items())
        return reduce(or_, own, MEASURES)

    @property
    def has_verdicts_on_aer(self) -> bool:
        return self.verdict_metric in AER_METRICS

    @property
    def usual_margin(self) -> float:
        """One point of the verdict metric."""
        return 0.01 if self.has_verdicts_on_aer else 1

    def show_margin(self, margin: float) -> str:
        return f"{margin:g} {metric_title(self.verdict_metric)}"

    def seeds_up_to(self, total: int) -> list[int]:
        """Its own seeds, and then the lowest others, which a study that lists them can share."""
        others = (seed for seed in count(1) if seed not in self.seeds)
        return [*self.seeds, *islice(others, max(0, total - len(self.seeds)))]

    def fresh_seeds(self, total: int) -> list[int]:
        """For a confirmation: none that the study itself can use."""
        return [
            *islice((seed for seed in count(_FIRST_FRESH_SEED) if seed not in self.seeds), total)
        ]


SECTIONS: dict[tuple[str | int, ...], type[BaseModel]] = {
    (): StudySpec,
    ("data",): DataSpec,
    ("data", "alignments"): AlignmentSpec,
    ("settle",): Settle,
    ("budget",): Budget,
    ("resources",): Resources,
    ("track",): Track,
}
