"""`study translate`"""

from collections.abc import Sequence
from pathlib import Path

from study.errors import InputError
from study.lines import answer_input
from study.production.translator import Translator


def translate(
    folders: Sequence[Path], beam_size: int | None, device: str, trust_code: bool
) -> None:
    translator = Translator(*folders, beam_size=beam_size, device=device, trust_code=trust_code)
    try:
        answer_input(translator.translate, pause=0.2)
    except ValueError as error:
        raise InputError(str(error)) from None
