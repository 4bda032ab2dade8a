"""`data.corpora`: the training texts besides `train`."""

from functools import partial

from study.data.info import FurtherCorpus, Side, Translated
from study.data.inspection import TrainingFacts
from study.data.readers.reading import files_of, one_sided_files, stream, stream_one_side
from study.prepare.exports import NamedExports
from study.prepare.overlap import ScoredSets
from study.prepare.training_text import TrainingReader, TrainingText
from study.spec.identity import digest_of
from study.spec.schema import DataSpec, TranslatedSpec
from study.spec.study_file import StudyFile
from study.store.texts import Texts


class FurtherCorpora:
    def __init__(
        self, file: StudyFile, spec: DataSpec, texts: Texts, scored: ScoredSets, named: NamedExports
    ) -> None:
        """`spec` is the file's, with the languages of a built-in corpus."""
        self._folder, self._spec, self._texts, self._scored = file.folder, spec, texts, scored
        self._named, self._readers = named, list[TrainingReader]()
        self.real: list[TrainingFacts] = []
        self.by_name: dict[str, FurtherCorpus] = {}
        for name, given in spec.corpora.items():
            with file.source.at("data", "corpora", name):
                if isinstance(given, TranslatedSpec):
                    self.by_name[name] = self._read_one_side(name, given)
                    continue
                files = files_of(given, file.folder, spec)
                self._readers.append(reader := TrainingReader(texts, spec, files))
                parts = partial(stream, files, spec, False)
                text = reader.read(parts, [], scored.excluded("source"))
            self.real.append(text.facts)
            self.by_name[name] = self._describe(text, "source")

    def save(self) -> None:
        for reader in self._readers:
            reader.save()

    def _read_one_side(self, name: str, given: TranslatedSpec) -> FurtherCorpus:
        spec, languages = self._spec, [self._spec.source or "source", self._spec.target or "target"]
        side: Side = "source" if given.source else "target"
        own, other = languages if given.source else languages[::-1]
        model = self._named.teacher(given.translate_with, own, other)
        files = one_sided_files(given.source or given.target or [], self._folder, own)
        self._readers.append(reader := TrainingReader(self._texts, spec, files, side))
        parts = partial(stream_one_side, files, spec, side)
        text = reader.read(parts, [], self._scored.excluded(side))
        lines = self._texts.whole_or_sample(text.facts.text).source
        model.unspelled = self._named.unspelled(model, {f"the corpus {name}": lines})
        translated = Translated(given=text.facts.text, given_side=side, model=model)
        # By how it is made, so that its trials have their names before it is.
        made = digest_of(text.facts.text, side, model.digest, spec.max_length, length=24), "made"
        if sharded := self._texts.sharded(made):
            translated.unusable = text.facts.pairs - sum(shard.pairs for shard in sharded.shards)
        changes = {"text": made, "copies": 0, "translated": translated}
        return self._describe(text, side).model_copy(update=changes)

    def _describe(self, text: TrainingText, side: Side) -> FurtherCorpus:
        facts = text.facts
        return FurtherCorpus(
            text=facts.text,
            pairs=facts.pairs,
            dropped=text.dropped,
            seen=self._scored.seen_in(self._texts, facts.text, side),
            copies=facts.copies,
            in_pieces=facts.in_pieces,
        )
