"""Other systems' translations of the test sets."""

from collections.abc import Mapping
from pathlib import Path

from study.data.pairs import Pairs
from study.data.readers.formats import read_sides
from study.errors import InputError
from study.lines import tidy
from study.spec.study_file import StudyFile

Run = dict[str, list[str]]  # one seed's translations, by test set


def read_baselines(file: StudyFile, splits: Mapping[str, Pairs]) -> dict[str, list[Run]]:
    baselines = {}
    for name, by_set in file.spec.baselines.items():
        runs: list[Run] = [{} for _ in next(iter(by_set.values()))]
        for set_name, paths in by_set.items():
            with file.source.at("baselines", name, set_name):
                for run, path in zip(runs, paths, strict=True):
                    full_path = file.folder / Path(path).expanduser()
                    (written,) = read_sides([full_path], (), file.spec.data.encoding)
                    lines = [*map(tidy, written)]
                    run[set_name] = _fitted(lines, len(splits[set_name]), full_path, set_name)
        baselines[name] = runs
    return baselines


def _fitted(lines: list[str], count: int, path: Path, set_name: str) -> list[str]:
    """Blank lines after the last sentence are no translations."""
    if len(lines) < count or any(lines[count:]):
        raise InputError(
            f"{path} has {len(lines):,} lines, but the set '{set_name}' has {count:,} sentences. "
            "Give one translation for each of them, in order."
        )
    return lines[:count]
