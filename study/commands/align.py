"""`study align`"""

from collections.abc import Iterator
from pathlib import Path

from study.commands import check_choice
from study.data.readers.reading import read_two_files
from study.production import translator
from study.spec.measures import ALIGNMENT_METHODS


def align(
    folder: Path, source: Path, target: Path, read_out: str, device: str, trust_code: bool
) -> Iterator[str]:
    check_choice("alignment method", read_out, ALIGNMENT_METHODS)
    return translator.align(folder, read_two_files(source, target), read_out, device, trust_code)
