"""What `plan`, `run` and `train` all begin with."""

from collections.abc import Sequence

from study.planning.inputs import StudyInputs, read_study
from study.spec.study_file import StudySource
from study.tracking.sender import require_trackers


def open_study(file: StudySource, overrides: Sequence[str], store: str) -> StudyInputs:
    inputs = read_study(file, overrides, store)
    require_trackers(inputs.file.spec)
    if inputs.file.spec.runtime != "pytorch":
        from study.commands.timing import check_runtime

        check_runtime(inputs)
    return inputs
