"""Text that an export translates for a study, kept in the store part by part."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from study.data import splits
from study.data.info import ExportInfo, FurtherCorpus
from study.data.mixture import TextId
from study.data.pairs import Pairs, regrouped, stride_for, strided
from study.errors import StudyError
from study.lines import LINES_AT_ONCE
from study.prepare import training_text
from study.progress import Meter
from study.spec.identity import digest_of
from study.store.files import DamagedFile
from study.store.texts import SAMPLE_PAIRS, Sharded, Texts, pack_lines, unpack_lines
from study.wording import counted, listed

log = logging.getLogger(__name__)
PART_LINES = 2 * LINES_AT_ONCE  # a multiple, for the batches and so the lines of `study translate`
_KIND = "txt.gz"


class Part(NamedTuple):
    translation: "Translation"
    number: int
    lines: list[str]

    def save(self, translated: list[str]) -> None:
        self.translation.save(self.number, translated)


class Translation:
    def __init__(self, texts: Texts, given: TextId, model: ExportInfo) -> None:
        """Of the source side of `given`."""
        self._texts, self._files, self.given, self.model = texts, texts.files, given, model
        self._folder = f"translations/{digest_of(given[0], model.digest, PART_LINES)}"

    def sizes_left(self) -> dict[int, int]:
        """The lines of each part that the store lacks."""
        whole = {e.folder for e in self._files.entries(self._folder, _KIND, True) if e.is_whole}
        size = self._texts.size(self.given)
        return {
            number: min(PART_LINES, size - first)
            for number, first in enumerate(range(0, size, PART_LINES))
            if f"{self._folder}/{number}" not in whole
        }

    def parts_left(self) -> Iterator[Part]:
        left = self.sizes_left()
        parts = enumerate(self._given_parts()) if left else ()
        return (Part(self, number, lines) for number, lines in parts if number in left)

    def save(self, number: int, lines: list[str]) -> None:
        self._files.cached(f"{self._folder}/{number}", _KIND, lambda: pack_lines(lines))

    def pairs(self) -> Iterator[Pairs]:
        """The given lines, and their translations."""
        for number, lines in enumerate(self._given_parts()):
            path = self._files.first_path(f"{self._folder}/{number}")
            yield Pairs(lines, unpack_lines(self._texts.get_or_forget(path)))

    def _given_parts(self) -> Iterator[list[str]]:
        return (part.source for part in regrouped(self._texts.parts(self.given, ""), PART_LINES))


def meter_for(translations: list[Translation]) -> Meter:
    lines = sum(size for each in translations for size in each.sizes_left().values())
    models = listed([*dict.fromkeys(each.model.name for each in translations)])
    log.info("Translating %s with %s.", counted(lines, "line"), models)
    return Meter("Translating", "lines", lines)


def translation_of(texts: Texts, corpus: FurtherCorpus) -> Translation:
    assert corpus.translated is not None
    return Translation(texts, corpus.translated.given, corpus.translated.model)


def is_made(texts: Texts, corpus: FurtherCorpus) -> bool:
    try:
        sharded = texts.sharded(corpus.text)
    except DamagedFile as error:
        log.warning("%s", error)
        return False
    return bool(sharded and texts.has_shards(sharded.shards))


def make_corpus(texts: Texts, corpus: FurtherCorpus, max_length: int) -> None:
    """From its finished translation, cleaned like any other."""
    translated, dropped = corpus.translated, Counter[str]()
    assert translated is not None

    def usable() -> Iterator[Pairs]:
        for part in translation_of(texts, corpus).pairs():
            turned = part if translated.given_side == "source" else Pairs(part.target, part.source)
            kept, counts = splits.usable(turned.tidied(), max_length)
            dropped.update(counts)
            yield kept

    shards = [*map(texts.save_shard, regrouped(usable(), training_text.SHARD_PAIRS))]
    if not shards:
        raise StudyError(
            f"All translations by {translated.model.name} are blank or over max_length. Train it "
            "further, or give another export."
        )
    translated.unusable = dropped.total()
    stride = stride_for(corpus.pairs - translated.unusable, SAMPLE_PAIRS)
    sample = Pairs.joined(strided(texts.read_shards(shards, "Sampling"), stride))
    texts.save_index(corpus.text, Sharded(shards=shards, sample=texts.add_pairs(sample)))
