"""The `study` command. Each command imports what it needs, so that --help is quick."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from study.commands import FORMATS, RUNTIME_NAMES, Outcome
from study.console import speaking
from study.errors import InputError


def _studies(context: click.Context, _: object, start: str) -> list[str]:
    """Of a local store."""
    folders = Path(context.params.get("store") or "runs").glob("studies/*")
    return sorted(path.name for path in folders if path.name.startswith(start))


def _examples(_: click.Context, __: object, start: str) -> list[str]:
    from study.commands.init import names

    return [name for name in names() if name.startswith(start)]


_PATH = click.Path(path_type=Path)
_INDEX = click.IntRange(0, 1)
_file = click.argument("file", type=_PATH)
_name = click.argument("name", shell_complete=_studies)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_set = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Such as base.epochs=2."
)
_address = click.option("--address", help="Join this Ray cluster: HOST:PORT, or auto.")
_device = click.option("--device", default="cpu", show_default=True, help="cpu, cuda or cuda:N.")
_trust = click.option(
    "--trust-code", is_flag=True, help="Run a user's own Python that the store or export holds."
)


def _places(writes_report: bool = False) -> Callable[[Any], Any]:
    """Every command on a study takes the same three, so that one alias or script serves all."""
    store = click.option("--store", default="runs", show_default=True, help="A folder, or s3://...")
    reports = click.option(
        "--reports",
        type=_PATH,
        default="reports",
        show_default=True,
        help="The folder for reports.",
        expose_value=writes_report,
        hidden=not writes_report,
    )
    return lambda command: store(reports(_json(command)))


def _cluster(address: str | None) -> str | None:
    """Inside `ray job submit`, the cluster is the job's own."""
    return address or ("auto" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nmt-study", prog_name="nmt-study")
def main() -> None:
    """Hyperparameter and ablation studies of attention in neural machine translation."""


@main.command()
@click.argument("example", required=False, shell_complete=_examples)
@_json
@speaking
def init(example: str | None) -> Outcome:
    """List the example studies and cluster recipes, or write one out."""
    from study.commands.init import init

    return init(example)


@main.command()
@_file
@_set
@click.option("--no-estimate", is_flag=True, help="Skip the short probe that measures the time.")
@_places()
@speaking
def plan(file: Path, overrides: tuple[str, ...], no_estimate: bool, store: str) -> Outcome:
    """Check a study file and its data, and show the trials and their cost."""
    from study.commands.plan import plan

    return plan(file, overrides, store, not no_estimate)


@main.command()
@_file
@_set
@_address
@_places(writes_report=True)
@speaking
def run(
    file: Path, overrides: tuple[str, ...], address: str | None, store: str, reports: Path
) -> Outcome:
    """Run a study and write its report. Running it again resumes or extends it."""
    from study.commands.run import run

    return run(file, overrides, store, reports, _cluster(address))


@main.command()
@_name
@_places()
@speaking
def status(name: str, store: str) -> Outcome:
    """Show a study's progress, from any machine that sees the store."""
    from study.commands.status import status

    return status(name, store)


@main.command()
@_file
@_set
@_places()
@speaking
def train(file: Path, overrides: tuple[str, ...], store: str) -> Outcome:
    """Train the base config on the first seed, in this process, without Ray."""
    from study.commands.train import train

    return train(file, overrides, store)


@main.command()
@click.argument("names", nargs=-1, required=True, shell_complete=_studies)
@_places(writes_report=True)
@speaking
def report(names: tuple[str, ...], store: str, reports: Path) -> Outcome:
    """Rebuild a report from the store. Several names give one joint report."""
    from study.commands.report import report

    return report(names, store, reports)


@main.command()
@_name
@click.argument("a")
@click.argument("b")
@click.option("--metric", default="test_bleu", show_default=True)
@click.option("--on", "sets", metavar="SET,SET", help="Pool these sets. By default, verdict_sets.")
@_places()
@speaking
def compare(name: str, a: str, b: str, metric: str, sets: str | None, store: str) -> Outcome:
    """Give a verdict on config A against B.

    Each is an id, an arm's name, a baseline, or settings such as attention=local_p,window=5.
    """
    from study.commands.compare import compare

    return compare(name, a, b, metric, sets, store)


@main.command()
@_name
@click.option("--require", multiple=True, metavar="LIMIT", help="Such as 'latency_ms<=20'.")
@click.option("--margin", type=float, help="The loss that a cheaper config may have.")
@click.option("--confirm", type=int, metavar="N", help="Decide on N fresh seeds.")
@click.option(
    "--runtime", type=click.Choice(RUNTIME_NAMES), help="Time the finalists here, in this runtime."
)
@_trust
@_address
@_places(writes_report=True)
@speaking
def pick(
    name: str,
    require: tuple[str, ...],
    margin: float | None,
    confirm: int | None,
    runtime: str | None,
    trust_code: bool,
    address: str | None,
    store: str,
    reports: Path,
) -> Outcome:
    """Choose the config for production, and say why."""
    from study.commands.pick import pick
    from study.store.records import PickRequest

    request = PickRequest(requirements=list(require), margin=margin, runtime=runtime)
    return pick(name, request, confirm, trust_code, store, reports, _cluster(address))


@main.command()
@_name
@click.argument("folder", type=_PATH)
@click.option("--config", help="An id or a selector. By default, what `study pick` chose.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(FORMATS),
    default="pytorch",
    show_default=True,
)
@click.option("--int8", is_flag=True, help="Quantize it, for onnx or ctranslate2.")
@_trust
@_places()
@speaking
def export(
    name: str, folder: Path, config: str | None, kind: str, int8: bool, trust_code: bool, store: str
) -> Outcome:
    """Write the chosen model as a folder that stands alone."""
    from study.commands.export import export
    from study.production.export import Form

    return export(name, folder, config, Form(kind, int8), trust_code, store)


@main.command()
@click.option("--weights", is_flag=True, help="Also free the weights of configs that lost.")
@click.option("--unfinished", is_flag=True, help="Also free what stopped trials would resume from.")
@click.option("--yes", is_flag=True, help="Delete without asking.")
@_places()
@speaking
def clean(yes: bool, store: str, **also: bool) -> Outcome:
    """Show what takes a store's space, and free checkpoints and kept states."""
    from study.commands.clean import clean

    return clean(store, [flag for flag, is_given in also.items() if is_given], yes)


@main.command()
@click.argument("folders", nargs=-1, required=True, type=_PATH)
@click.option("--beam-size", type=int, help="By default, the model's own.")
@_device
@_trust
@speaking
def translate(
    folders: tuple[Path, ...], beam_size: int | None, device: str, trust_code: bool
) -> None:
    """Translate standard input, line for line. Several folders make an ensemble."""
    from study.commands.translate import translate

    translate(folders, beam_size, device, trust_code)


@main.command()
@click.argument("folder", type=_PATH)
@click.argument("source", type=_PATH)
@click.argument("target", type=_PATH)
@click.option(
    "--read-out",
    type=click.Choice(["aer", "aer_shifted", "aer_posterior"]),
    default="aer_posterior",
    show_default=True,
    help="Named after the column that scores it.",
)
@_device
@_trust
@speaking
def align(
    folder: Path, source: Path, target: Path, read_out: str, device: str, trust_code: bool
) -> None:
    """Print 0-based i-j word links for each pair of lines, source first."""
    from study.commands.align import align

    for links in align(folder, source, target, read_out, device, trust_code):
        print(links)


@main.command()
@click.option("--device", help="cpu, cuda or cuda:N. By default, the GPU if one works.")
@_json
@speaking
def check(device: str | None) -> Outcome:
    """Check this machine's device against the CPU, and time it."""
    from study.commands.check import check

    return check(device)


@main.command()
@click.argument("gold", type=_PATH)
@click.argument("hypothesis", type=_PATH)
@click.option("--source", type=_PATH, help="The source sentences, to check links against.")
@click.option("--target", type=_PATH, help="The target sentences.")
@click.option("--gold-index", type=_INDEX, help="The gold file's first index.")
@click.option("--hypothesis-index", type=_INDEX, help="The hypothesis' first index.")
@click.option("--swap-gold/--no-swap-gold", default=None, help="Its target column is first.")
@click.option("--swap-hypothesis/--no-swap-hypothesis", default=None, help="Likewise.")
@_json
@speaking
def aer(
    gold: Path, hypothesis: Path, source: Path | None, target: Path | None, **reading: Any
) -> Outcome:
    """Score any aligner's links: Pharaoh, gold (i?j, ipj), NAACL or RWTH."""
    from study.data.readers.reading import read_two_files
    from study.metrics.link_files import score_files

    if (source is None) != (target is None):
        raise InputError("give both --source and --target, or neither.")
    pairs = read_two_files(source, target) if source and target else None
    overrides = [
        (reading[f"{side}_index"], reading[f"swap_{side}"]) for side in ("gold", "hypothesis")
    ]
    scores = score_files(gold, hypothesis, pairs, *overrides)
    return Outcome(
        scores, "AER {aer:.1%}, precision {precision:.1%}, recall {recall:.1%}".format(**scores)
    )
