"""The study file in an export, which trains its model again."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from study.data.mixture import TextId
from study.production.trained import TrainedModel
from study.spec.mixtures import corpora_in
from study.spec.settings import SETTABLE
from study.store.exports import folder_of

Tree = dict[str, Any]


def retraining_file(trained: TrainedModel, folder: Path) -> str:
    results, task, corpus = trained.results, trained.record.task, trained.results.study.corpus
    data: Tree = results.spec.data.model_dump(exclude_defaults=True)
    data["bleu_tokenizer"] = corpus.bleu_tokenizer  # the default may be another by then
    if corpus.symmetrize:  # the export has one direction
        del data["alignments"]["symmetrize"]
        data = {key: value for key, value in data.items() if value != {}}
    if (seen := corpus.sets_seen_in_training) and not corpus.drops_overlap:
        data["keep_overlap"] = True
    elif seen:  # further sets that came later, and would now change the training text
        data["tests"] = {n: files for n, files in data.get("tests", {}).items() if n not in seen}
    used = corpora_in(task.values["train_on"])
    # Every real corpus is in the vocabulary, whether or not this model trained on it.
    needed = [name for name, each in corpus.corpora.items() if name in used or not each.translated]
    if "corpora" in data:
        data["corpora"] = {name: data["corpora"][name] for name in needed}
    base = {name: value for name, value in task.values.items() if name in SETTABLE}
    parent = corpus.parents.get(base["start_from"]) or next(iter(corpus.parents.values()), None)
    has_files = data.keys() & {"train", "alignments"} or any(data.get("tests", {}).values())
    note, start = "The corpus is built in.", parent.name if parent else None
    if has_files or needed or parent:
        note = "Paths are as in the original study file: put this beside it."
        if trained.corpus.files.is_local:
            note, copies = (
                "The data is the store's copy, exactly as it was trained on.",
                _Copies(trained, folder),
            )
            data, start = copies.in_place_of(data), copies.export(parent.digest) if parent else None
    for split in ("train", "valid", "test"):
        if isinstance(data.get(split), list) and len(data[split]) == 1:
            data[split] = data[split][0]
    study: Tree = {"name": f"{results.name[:70].strip()}-retrained", "data": data, "base": base}
    if trained.data.parent:
        base["start_from"] = start
    elif start:  # for its vocabulary
        study["space"] = {"start_from": ["none", start]}
    if task.runtime != "pytorch":
        study["runtime"] = task.runtime
    YAML().dump(study | {"seeds": [task.seed]}, text := io.StringIO())
    return f"# `study train study.yaml` trains this model again.\n# {note}\n{text.getvalue()}"


class _Copies:
    """Paths from an export's folder to what the store has of its data."""

    def __init__(self, trained: TrainedModel, folder: Path) -> None:
        self._info, self._texts, self._folder = trained.corpus.info, trained.corpus.texts, folder
        self._has_shards = False

    def in_place_of(self, given: Tree) -> Tree:
        info = self._info
        data = {name: given[name] for name in given if name not in ("columns", "encoding")}
        if "train" in data:
            data.pop("limit", None)
            data["train"] = self._training_text(info.train)
            data |= {split: self._set(split) for split in ("valid", "test")}
        if "corpora" in data:
            data["corpora"] = {name: self._corpus(name) for name in data["corpora"]}
        if "tests" in data:
            data["tests"] = {name: self._set(name) for name in data["tests"]}
        if "alignments" in data and info.links_kind == "gold":
            links, reading = self._stored(info.texts["links"]), {"first_index": 0, "swap": False}
            data["alignments"] = {"text": self._set("aligned"), "links": links, **reading}
        return data | ({"columns": ["source", "target"]} if self._has_shards else {})

    def export(self, digest: str) -> str:
        return self._relative(folder_of(digest))

    def _corpus(self, name: str) -> Any:
        corpus = self._info.corpora[name]
        if not (made := corpus.translated):
            return self._training_text(corpus.text)
        given = self._training_text(made.given)
        files = given if isinstance(given, list) else given["source"]
        return {made.given_side: files, "translate_with": self.export(made.model.digest)}

    def _training_text(self, text: TextId) -> Any:
        if not (sharded := self._texts.sharded(text)):
            return dict(zip(("source", "target"), map(self._stored, text), strict=True))
        self._has_shards = True
        return [self._relative(self._texts.shard_path(shard)) for shard in sharded.shards]

    def _set(self, name: str) -> Tree:
        source, *targets = map(self._stored, self._info.sides(name))
        return {"source": source, "target": targets if targets[1:] else targets[0]}

    def _stored(self, digest: str) -> str:
        return self._relative(self._texts.path(digest))

    def _relative(self, path: str) -> str:
        return os.path.relpath(Path(self._texts.files.show(path)).resolve(), self._folder.resolve())
