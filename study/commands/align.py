"""`study align`"""

import logging
from collections.abc import Iterator
from pathlib import Path

from study.commands import check_choice
from study.data.languages import looks_swapped
from study.data.pairs import Pairs
from study.data.readers.reading import stream_two_files
from study.errors import InputError
from study.production import aligner
from study.progress import Meter
from study.spec.measures import ALIGNMENT_METHODS, SYMMETRIZATIONS

log = logging.getLogger(__name__)


def align(
    folder: Path,
    source: Path,
    target: Path,
    reverse: Path | None,
    symmetrize: str | None,
    read_out: str,
    device: str,
    trust_code: bool,
) -> Iterator[str]:
    check_choice("alignment method", read_out, ALIGNMENT_METHODS)
    check_choice("way to symmetrize", symmetrize, (None, *SYMMETRIZATIONS))
    if symmetrize and not reverse:
        raise InputError("--symmetrize joins two directions. Give the other model with --reverse.")
    forward = aligner.OneDirection(folder, read_out, device, trust_code)
    backward = None
    if reverse:
        backward = aligner.OneDirection(reverse, read_out, device, trust_code)
        aligner.check_opposite(forward, backward)
    # Files are read twice, so that a fault shows before the first link. A pipe cannot be.
    is_file = source.is_file() and target.is_file()
    total = sum(map(len, stream_two_files(source, target))) if is_file else None

    def parts() -> Iterator[Pairs]:
        read = 0
        for part in stream_two_files(source, target):
            if not read and looks_swapped(forward.languages, part.source, part.target):
                text = "%s translates %s to %s. Are the two files the wrong way round?"
                log.warning(text, folder, *forward.languages)
            yield part
            if (read := read + len(part)) == total:  # its warnings have been given
                return

    meter = Meter("Aligning", "pairs", total)
    for line in aligner.align(forward, backward, symmetrize or SYMMETRIZATIONS[0], parts()):
        yield line
        meter.add(1)
