"""`study align`"""

from collections.abc import Iterator
from pathlib import Path

from study.commands import check_choice
from study.data.readers.reading import read_two_files
from study.production import translator
from study.spec.measures import ALIGNMENT_METHODS


def align(
    folder: Path, source: Path, target: Path, method: str, device: str, trust_code: bool
) -> Iterator[str]:
    check_choice("alignment method", method, ALIGNMENT_METHODS)
    return translator.align(folder, read_two_files(source, target), method, device, trust_code)
