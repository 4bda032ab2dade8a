"""Format 1, of two releases. The second added fields and settings to the first one's."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from study.data.vocabulary import characters_in, least_size, sample_for_vocabulary
from study.spec.identity import digest_of
from study.store.files import DamagedFile, Files
from study.store.texts import Texts

Json = dict[str, Any]
_DEFAULTS = json.loads(Path(__file__).with_name("format_1_defaults.json").read_bytes())
_VERSIONS = {"training": 1, "stopping": 1, "evaluation": 1, "alignment": 1}
_VERSIONS |= {"initialization": 1, "hard attention": 1, "unknown words": 1}
_LENGTH_RATIO = 2
_FP16 = "bf16 trials ran their RNNs in fp16 on CUDA, which loses small gradients"


def upgrade_plan(plan: Json) -> Json:
    corpus, ratios = plan["corpus"], plan.get("length_ratios", {})
    train, configs = _train(plan), {}
    for key, values in plan["configs"].items():
        vocabulary = train, values["tokenizer"], values["vocab_size"]
        data = {
            "train": {"texts": [train], "times": [1]},
            "vocabulary": vocabulary,
            "length_ratio": ratios.get(key, _LENGTH_RATIO),
        }
        configs[key] = {"values": _upgrade_settings(values), "data": data}
    unrecorded: Json = dict.fromkeys(["tests", "in_pieces", "reserved"], ()) | {
        name: {} for name in ("seen_in_validation", "copies", "short_references", "unnormalized")
    }
    unrecorded |= {"empty_sources": {}, "empty_references": {}}
    name = plan.get("file_name")
    return plan | {
        "corpus": unrecorded | {"has_joining_marks": False} | corpus,
        "file_name": f"{plan['spec']['name']}.yaml" if name is None else name,
        "configs": configs,
        "defaults": _defaults([plan], characters=0),  # readers need no vocab_size
        "versions": _VERSIONS,
        "confirm_versions": _VERSIONS,
    }


def upgrade_trial(record: Json) -> Json:
    task, training = record["task"], record["training"]
    signed = re.search(r"tok:([^|]*)", record["details"].get("bleu_signature", ""))
    if signed and not record["reused_weights"]:  # then its curve is its own
        training = {"bleu_tokenizer": signed[1]} | training
    return record | {
        "task": {"length_ratio": _LENGTH_RATIO}
        | task
        | {"values": _upgrade_settings(task["values"])},
        "training": upgrade_training(training, task["values"]),
    }


def upgrade_training(training: Json, values: Json) -> Json:
    is_fp16 = training.get("fp16_rnns")
    if is_fp16 is None:  # the first release let autocast choose, which for cuDNN's RNNs is fp16
        is_fp16 = values["precision"] == "bf16" and (training["device"] or "").startswith("cuda")
    return training | {"known_fault": _FP16 if is_fp16 else None}


def upgrade_manifest(manifest: Json) -> Json:
    unrecorded = {"format": "pytorch", "int8": False, "length_ratio": _LENGTH_RATIO}
    upgraded = {"format_version": 2, "settings": _upgrade_settings(manifest["settings"])}
    return unrecorded | manifest | upgraded


def _upgrade_settings(values: Json) -> Json:
    added: Json = {"length_penalty": 1.0}
    added |= {"train_on": "train", "train_pairs": "all", "start_from": "none"}
    if values["attention"] == "local_p":
        added |= {"position_warmup": 0, "position_loss": 0.0}
    if values["attention"] == "hard":
        added["sampling_warmup"] = 0
    if "architecture" not in values:  # the first release
        added |= {"share_embeddings": False, "layer_norm": False, "schedule": "standard"}
        added |= {"weight_decay": 0.0} if values["optimizer"] == "adam" else {}
    return {"architecture": "rnn"} | values | added


def checkpoint_step(kind: str) -> int:
    """The first release's names have no step."""
    step = kind.partition(".")[0]
    return int(step) if step.isdigit() else 0


def add_files(files: Files) -> None:
    """What format 2 looks up, and format 1 lacks. It can be run again, as after a kill."""
    for name in files.folders("studies"):
        for train in {*map(_train, _plans(files, name))}:
            if not files.entries(folder := f"defaults/{name}/{digest_of(*train)}"):
                files.put(folder, "json", json.dumps(defaults_of(files, name, train)).encode())
    entries = files.entries("trials", recursive=True)
    completed = {entry.folder for entry in entries if entry.kind == "outputs.parquet"}
    for entry in (entry for entry in entries if entry.folder not in completed):
        with suppress(DamagedFile):
            record = json.loads(files.get(entry.path))
            marker = "stopped/{weights_id}/{trial_id}".format(**record["task"])
            if record["status"] in ("pruned", "diverged") and files.read(marker) is None:
                files.write(marker, b"")


def defaults_of(files: Files, name: str, train: tuple[str, str]) -> Json | None:
    """Those that the study ran with on this training text, if it did."""
    if not (plans := [plan for plan in _plans(files, name) if _train(plan) == train]):
        return None
    with suppress(DamagedFile):
        pairs = Texts(files).pairs(train)
        (sample,) = sample_for_vocabulary([pairs], len(pairs))
        return _defaults(plans, least_size("bpe", characters_in(sample.source + sample.target)))
    return _defaults(plans, characters=0)


def _defaults(plans: list[Json], characters: int) -> Json:
    extra = 1000 * math.ceil(characters / 1000) if characters > 1000 else 0
    rnn = _DEFAULTS["rnn"] | {"vocab_size": 2000 + extra}
    tables = {"rnn": rnn, "transformer": rnn | _DEFAULTS["transformer"]}
    chosen = (
        p["corpus"]["bleu_tokenizer"] for p in plans if not p["spec"]["data"]["bleu_tokenizer"]
    )
    return {
        "architecture": "rnn",
        "by_architecture": tables,
        "bleu_tokenizer": next(chosen, None),
        "fine_tuning": _DEFAULTS["fine_tuning"],
    }


def _plans(files: Files, name: str) -> Iterator[Json]:
    for entry in files.entries(f"studies/{name}", "study.json") + files.entries(f"history/{name}"):
        with suppress(DamagedFile):
            if "format_version" not in (plan := json.loads(files.get(entry.path))):
                yield plan


def _train(plan: Json) -> tuple[str, str]:
    return plan["corpus"]["texts"]["train.source"], plan["corpus"]["texts"]["train.target"]
