"""Vocabularies, each learned once from its text."""

import logging

from study.data.info import CorpusInfo
from study.data.mixture import TextId
from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary, vocabulary_class
from study.data.tokens import TokenPairs
from study.data.vocabulary import learn_vocabulary, sample_for_vocabulary
from study.spec.identity import digest_of
from study.store.exports import stored_export
from study.store.files import Files
from study.store.migrations import vocabulary_suffix
from study.store.records import VocabularyKey
from study.store.texts import Texts

log = logging.getLogger(__name__)


class Vocabularies:
    def __init__(self, files: Files, texts: Texts, info: CorpusInfo) -> None:
        self._files, self._texts, self._info = files, texts, info
        self._loaded: dict[VocabularyKey, Vocabulary] = {}
        self._length_ratios: dict[VocabularyKey, int] = {}

    def key(self, tokenizer: str, size: int, start_from: str) -> VocabularyKey:
        """In a study with a parent, a config that starts from nothing has its vocabulary too."""
        parents = self._info.parents
        if parent := parents.get(start_from) or next(iter(parents.values()), None):
            return VocabularyKey((parent.vocabulary, "export"), tokenizer, size)
        return VocabularyKey(self._info.real_text.id, tokenizer, size)

    def get(self, key: VocabularyKey) -> Vocabulary:
        """It has fewer tokens than the key asks for where the text has no more."""
        if key not in self._loaded:
            parents = (p for p in self._info.parents.values() if p.vocabulary == key.text[0])
            if parent := next(parents, None):
                self._loaded[key] = stored_export(self._files, parent.digest).vocabulary
            else:
                self._loaded[key] = self._learned(key)
        return self._loaded[key]

    def reversed(self, key: VocabularyKey) -> VocabularyKey:
        """That of a study of the opposite direction."""
        return key._replace(text=self._info.real_text.reversed().id)

    def _texts_of(self, key: VocabularyKey) -> tuple[TextId, ...]:
        real = self._info.real_text
        return (real.reversed() if key == self.reversed(key) else real).texts

    def _learned(self, key: VocabularyKey) -> Vocabulary:
        def learn() -> bytes:
            texts, purpose = self._texts_of(key), "Sampling for the vocabulary"
            parts = (part for text in texts for part in self._texts.parts(text, purpose))
            text = Pairs.joined(sample_for_vocabulary(parts, sum(map(self._texts.size, texts))))
            return learn_vocabulary(key.tokenizer, key.size, text.source + text.target).model

        kind = vocabulary_class(key.tokenizer)
        learned: Vocabulary = kind(self._files.cached(self.folder(key), kind.file_name, learn))
        if len(learned) != key.size:
            # Asking for the lowered size outright must give the same vocabulary.
            learned = self.get(key._replace(size=len(learned)))
            text = "vocab_size is lowered from %d to %d, all that this corpus gives."
            log.info(text, key.size, len(learned))
        return learned

    def length_ratio(self, key: VocabularyKey) -> int:
        """One for all arms, which is enough for each real corpus and each parent."""
        if key not in self._length_ratios:
            samples = map(self._texts.sample, self._texts_of(key))
            tokens = (TokenPairs.encode(self.get(key), s.source, s.target) for s in samples)
            of_parents = (parent.length_ratio for parent in self._info.parents.values())
            self._length_ratios[key] = max([*map(TokenPairs.length_ratio, tokens), *of_parents])
        return self._length_ratios[key]

    def folder(self, key: VocabularyKey) -> str:
        suffix = vocabulary_suffix(key.tokenizer, self._info)
        return f"vocabularies/{digest_of(*key.text)}-{key.tokenizer}-{key.size}{suffix}"
