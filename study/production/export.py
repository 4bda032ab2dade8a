"""Writing one trial's model as a folder that stands alone."""

from pathlib import Path

from study.analysis.findings import Findings
from study.analysis.results import Config
from study.errors import InputError
from study.production.folder import write_folder
from study.production.model_card import Checked, model_card
from study.production.retraining_file import retraining_file
from study.production.trained import TrainedModel
from study.render.formats.text import markdown
from study.store.manifest import MANIFEST, WEIGHTS, Manifest
from study.user_code import sources_for


def export(
    findings: Findings,
    config: Config,
    trained: TrainedModel,
    folder: Path,
    format: str,
    int8: bool,
    trust_code: bool,
) -> Checked | None:
    results, record, checked = findings.results, trained.record, None
    if format == "pytorch":
        files = {WEIGHTS: trained.weights, trained.vocabulary.file_name: trained.vocabulary.model}
    else:
        from study.production import conversion, runtimes

        runtime = runtimes.RUNTIMES[format]
        with conversion.converted(trained, runtime, int8, trust_code) as draft:
            checked = conversion.check(trained, draft, is_exact=format == "onnx" and not int8)
            files = {path.name: path.read_bytes() for path in draft.iterdir()}
            del files[MANIFEST]
    # By the names in its settings, which hold no folders.
    for name, source in sources_for(record.task.values.values(), record.task.sources).items():
        if files.setdefault(name, source.encode()) != source.encode():
            raise InputError(f"the export has a {name} of its own. Give your file another name.")
    title = f"{format}, {'int8' if int8 else 'fp32'}"
    files["study.yaml"] = retraining_file(trained, folder).encode()
    files["README.md"] = markdown(model_card(findings, config, record, title, checked)).encode()
    manifest = Manifest(
        source=results.study.corpus.source,
        target=results.study.corpus.target,
        trial_id=record.task.trial_id,
        settings=record.task.values,
        length_ratio=record.task.length_ratio,
        format=format,
        int8=int8,
    )
    write_folder(folder, files, manifest)
    return checked
