"""The `study` command: the flags of each function in commands/, which is imported when called."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click import argument, option

from study.commands import (
    DEFAULT_REPORTS,
    DEFAULT_STORE,
    FORMATS,
    RUNTIME_NAMES,
    STORE_VARIABLE,
    store_or_default,
)
from study.console import speaking
from study.spec.measures import ALIGNMENT_METHODS, SYMMETRIZATIONS


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nmt-study", prog_name="nmt-study")
def main() -> None:
    """Hyperparameter and ablation studies of attention in neural machine translation.

    Wherever a command takes a study's NAME, it also takes its file.
    """


def _command(name: str, summary: str, *parameters: Any) -> None:
    @speaking
    def call(**given: Any) -> Any:
        if "address" in given and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
            given["address"] = given["address"] or "auto"  # the cluster of `ray job submit`
        return getattr(import_module(f"study.commands.{name}"), name)(**given)

    for parameter in reversed(parameters):
        call = parameter(call)
    main.command(name, help=summary)(call)


def _studies(context: click.Context, _: object, start: str) -> list[str]:
    """Of a local store."""
    folders = Path(store_or_default(context.params.get("store"))).glob("studies/*")
    return sorted(path.name for path in folders if path.name.startswith(start))


def _examples(_: click.Context, __: object, start: str) -> list[str]:
    from study.commands.init import names

    return [name for name in names() if name.startswith(start)]


def _places(writes_report: bool = False) -> list[Any]:
    """Every command on a study takes the same three, so that one alias or script serves all."""
    use: dict[str, Any] = {"expose_value": writes_report, "hidden": not writes_report, **_SHOWN}
    return [
        option("--store", default=DEFAULT_STORE, help="A folder, or s3://...", **_FROM_ENVIRONMENT),
        option(
            "--reports", type=_PATH, default=DEFAULT_REPORTS, help="The folder for reports.", **use
        ),
        _json,
    ]


_PATH, _INDEX = click.Path(path_type=Path), click.IntRange(0, 1)
_SHOWN: dict[str, Any] = {"show_default": True}
_FROM_ENVIRONMENT: dict[str, Any] = _SHOWN | {"envvar": STORE_VARIABLE, "show_envvar": True}
_METHODS = click.Choice(ALIGNMENT_METHODS)
_JOINS = click.Choice(SYMMETRIZATIONS)
_file, _folder = argument("file", type=_PATH), argument("folder", type=_PATH)
_name = argument("name", shell_complete=_studies)
_json = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_set = option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="As in base.epochs=2.")
_address = option("--address", help="Join this Ray cluster: HOST:PORT, or auto.")
_device = option("--device", default="cpu", help="cpu, cuda or cuda:N.", **_SHOWN)
_trust = option(
    "--trust-code", is_flag=True, help="Run a user's own Python that the store or export holds."
)

_command(
    "init",
    "List the example studies and cluster recipes, or write one out.",
    argument("example", required=False, shell_complete=_examples),
    _json,
)
_command(
    "plan",
    "Check a study file and its data, and show the trials and their cost.",
    *(_file, _set, *_places()),
    option("--no-estimate", is_flag=True, help="Skip the short probe that measures the time."),
)
_command(
    "run",
    "Run a study and write its report. Running it again resumes or extends it.",
    *(_file, _set, _address, *_places(writes_report=True)),
)
_command("list", "List a store's studies, each with its state and its best config.", *_places())
_command(
    "status", "Show a study's progress, from any machine that sees the store.", _name, *_places()
)
_command(
    "train",
    "Train the base config on the first seed, in this process, without Ray.",
    *(_file, _set, *_places()),
)
_command(
    "report",
    "Rebuild a report from the store. Several names give one joint report.",
    argument("names", nargs=-1, required=True, shell_complete=_studies),
    *_places(writes_report=True),
)
_command(
    "compare",
    "Give a verdict on config A against B.\n\n"
    "Each is an id, an arm's name, a baseline, or settings such as attention=local_p,window=5.",
    *(_name, argument("a"), argument("b")),
    option("--metric", help="Such as test_chrf or aer. By default, verdict_metric."),
    option("--on", metavar="SET,SET", help="Pool these sets. By default, verdict_sets."),
    *_places(),
)
_command(
    "pick",
    "Choose the config for production, and say why.",
    option("--require", multiple=True, metavar="LIMIT", help="Such as 'latency_ms<=20'."),
    option("--margin", type=float, help="The loss that a cheaper config may have."),
    option("--confirm", type=int, metavar="N", help="Decide on N fresh seeds."),
    option("--runtime", type=click.Choice(RUNTIME_NAMES), help="Time the finalists here, in it."),
    option("--clear", is_flag=True, help="Drop the last pick's --require, --margin and --runtime."),
    *(_name, _trust, _address, *_places(writes_report=True)),
)
_command(
    "export",
    "Write the chosen model as a folder that stands alone.",
    option("--config", help="An id or a selector. By default, what `study pick` chose."),
    option("--format", type=click.Choice(FORMATS), default="pytorch", **_SHOWN),
    option("--int8", is_flag=True, help="Quantize it, for onnx or ctranslate2."),
    *(_name, _folder, _trust, *_places()),
)
_command(
    "clean",
    "Show what takes a store's space, and free checkpoints and kept states.",
    option("--weights", is_flag=True, help="Also free the weights of configs that lost."),
    option("--unfinished", is_flag=True, help="Also free what stopped trials would resume from."),
    option("--yes", is_flag=True, help="Delete without asking."),
    *_places(),
)
_command(
    "translate",
    "Translate standard input, line for line. Several folders make an ensemble.",
    argument("folders", nargs=-1, required=True, type=_PATH),
    option("--beam-size", type=int, help="By default, the model's own."),
    *(_device, _trust),
)
_command(
    "align",
    "Print 0-based i-j word links for each pair of lines, source first.",
    option("--reverse", type=_PATH, help="A model of the opposite direction, to join links with."),
    option("--symmetrize", type=_JOINS, help="How to join them. By default, mean."),
    option("--read-out", type=_METHODS, default="aer_posterior", help="The method.", **_SHOWN),
    *(_folder, argument("source", type=_PATH), argument("target", type=_PATH), _device, _trust),
)
_command(
    "check",
    "Check this machine's device against the CPU, and time it.",
    option("--device", help="cpu, cuda or cuda:N. By default, the GPU if one works."),
    _json,
)
_command(
    "aer",
    "Score any aligner's links: Pharaoh, gold (i?j, ipj), NAACL or RWTH.",
    *(argument("gold", type=_PATH), argument("hypothesis", type=_PATH)),
    option("--source", type=_PATH, help="The source sentences, to check links against."),
    option("--target", type=_PATH, help="The target sentences."),
    option("--gold-index", type=_INDEX, help="The gold file's first index."),
    option("--hypothesis-index", type=_INDEX, help="The hypothesis' first index."),
    option("--swap-gold/--no-swap-gold", default=None, help="Its target column is first."),
    option("--swap-hypothesis/--no-swap-hypothesis", default=None, help="Likewise."),
    _json,
)
