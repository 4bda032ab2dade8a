"""A model as a folder that another runtime serves, with a script of its own."""

import json
import os
import re
import runpy
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from study.data.tokenizer import Vocabulary
from study.data.tokens import LENGTH_EXTRA, LENGTH_RATIO, MOST_OUTPUT_TOKENS, MOST_TOKENS, Sentences
from study.errors import require_extra
from study.nmt import devices
from study.nmt.conversion import ctranslate2_model, onnx_graphs
from study.nmt.decoding.translation import banned_tokens
from study.nmt.models.interface import Model
from study.production.served.text import TextTranslator
from study.spec.settings import Settings
from study.store.manifest import MANIFEST, checksum


class Runtime(NamedTuple):
    name: str  # of its format, of its extra, and of its script in served/
    package: str
    converters: tuple[str, ...] = ()

    def check(self, settings: Settings) -> None:
        if self.name == "ctranslate2":
            ctranslate2_model.check_expressible(settings)
        require_extra(self.name, self.package, *self.converters)

    def write(
        self,
        model: Model,
        vocabulary: Vocabulary,
        int8: bool,
        folder: Path,
        length_ratio: int = LENGTH_RATIO,
        targets: Sentences | None = None,
    ) -> None:
        """With the training targets, an int8 ONNX model scores only the tokens that they have."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        if self.name == "onnx":
            left_out = targets.unused_tokens(len(vocabulary)) if int8 and targets else []
            onnx_graphs.write_graphs(model, banned_tokens(vocabulary), left_out, folder, int8)
        else:
            positions = MOST_OUTPUT_TOKENS + 1
            ctranslate2_model.write_model(model, vocabulary.pieces, positions, folder, int8)
        tested = re.match(r"\d+\.\d+", version(self.package))
        texts = {
            "translate.py": _with_imports_inlined(f"study.production.served.{self.name}", set()),
            "decoding.json": json.dumps(decoding_rules(model.settings, length_ratio), indent=2),
            "requirements.txt": f"{self.package}>={tested and tested[0]}\nnumpy\nsentencepiece\n",
        }
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        (folder / vocabulary.file_name).write_bytes(vocabulary.model)
        files = (path for path in folder.iterdir() if path.name != MANIFEST)
        checksums = {path.name: checksum(path.read_bytes()) for path in files}
        (folder / MANIFEST).write_text(json.dumps({"sha256": checksums}))  # an export adds the rest


def decoding_rules(settings: Settings, length_ratio: int) -> dict[str, Any]:
    return {
        "beam_size": settings.beam_size,
        "length_penalty": settings.length_penalty,
        "replace_unknown": bool(settings.replace_unknown),
        "tokenizer": settings.tokenizer,
        "most_tokens": MOST_TOKENS,
        "most_output_tokens": MOST_OUTPUT_TOKENS,
        "length_ratio": length_ratio,
        "length_extra": LENGTH_EXTRA,
    }


def _with_imports_inlined(module: str, inlined: set[str]) -> str:
    """One file: each of our modules stands in place of its first import, without its docstring."""

    def body(match: re.Match[str]) -> str:
        if match[1] in inlined:
            return ""
        inlined.add(match[1])
        return _with_imports_inlined(match[1], inlined).split('"""\n\n', 1)[1] + "\n\n"

    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    return re.sub(r"(?m)^from (study\.\S+) import .*\n", body, path.read_text("utf-8"))


RUNTIMES = {
    "onnx": Runtime("onnx", "onnxruntime", ("onnx", "onnxscript")),
    "ctranslate2": Runtime("ctranslate2", "ctranslate2"),
}


def served_from(folder: Path) -> TextTranslator:
    """By the folder's own script, on one thread."""
    kind: type[TextTranslator] = runpy.run_path(str(folder / "translate.py"))["Translator"]
    with devices.threads():  # CTranslate2 sets OpenMP's number, which torch shares
        return kind(folder, threads=1)
