"""Learning one vocabulary for both languages from training text."""

import io
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import sentencepiece

from study.data import tokenizer as tokens
from study.data.pairs import Pairs, stride_for, strided
from study.data.tokenizer import SPACE, SPECIALS, Subwords, Vocabulary, Words, escaped, split_words
from study.errors import InputError, StudyError
from study.progress import Meter

_MOST_LINES = 1_000_000
_LINES_AT_ONCE = 100_000
_MOST_CHARACTERS_IN_PROCESS = 3_000_000  # about two seconds of unigram
_SKIPPED = "▅"  # SentencePiece learns from no line with this
RESERVED = (*SPECIALS, _SKIPPED, SPACE)


def sample_for_vocabulary(parts: Iterable[Pairs], pairs: int) -> Iterator[Pairs]:
    """Evenly spaced through all sources and then all targets."""
    stride = stride_for(2 * pairs, _MOST_LINES)
    return strided(parts, stride, (0, -pairs % stride))


def characters_in(lines: Iterable[str]) -> set[str]:
    """Subwords need a token for each."""
    return {SPACE, *escaped("".join(lines))} - {" "}


def least_size(tokenizer: str, characters: set[str]) -> int:
    return len(SPECIALS) + (1 if tokenizer == "word" else len(characters))


def count_unspelled(vocabulary: Vocabulary, lines: Sequence[str]) -> int:
    """The lines with a token that it lacks."""
    words = [*{word for line in lines for word in line.split()}]
    encoded = zip(words, vocabulary.encode(words), strict=True)
    unknown = {word for word, own in encoded if tokens.UNKNOWN in own}
    return sum(not unknown.isdisjoint(line.split()) for line in lines)


def learn_vocabulary(tokenizer: str, size: int, lines: Sequence[str]) -> Vocabulary:
    """A vocabulary of `size` tokens, or fewer if the text has no more."""
    meter = Meter(f"Learning a vocabulary of {size:,} tokens from {len(lines):,} lines")
    is_large, words = sum(map(len, lines)) > _MOST_CHARACTERS_IN_PROCESS, Counter[str]()
    for first in range(0, len(lines), _LINES_AT_ONCE):
        words.update(" ".join(lines[first : first + _LINES_AT_ONCE]).split())
        meter.add()
    if size < (least := least_size(tokenizer, characters_in(words))):
        raise InputError(
            f"vocab_size {size} is too small for this corpus. The least that works is {least}."
        )
    if tokenizer == "word":
        counts = Counter[str]()
        for word, count in words.items():
            for part in split_words(escaped(word)):
                counts[part] += count
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        return Words(json.dumps((SPECIALS + ranked)[:size], ensure_ascii=False).encode())
    if not is_large:
        return Subwords(_learn_subwords(tokenizer, size, lines, "text"))
    if tokenizer == "bpe":  # its merges follow from the words' counts alone
        lines = [f"{word}\t{count}" for word, count in words.items()]
    return Subwords(_learn_in_own_process(tokenizer, size, lines, meter))


def _learn_in_own_process(tokenizer: str, size: int, lines: Sequence[str], meter: Meter) -> bytes:
    """SentencePiece cannot be interrupted, and a process can."""
    with tempfile.TemporaryFile() as text:
        text.writelines(f"{line}\n".encode() for line in lines)
        text.seek(0)
        command = [sys.executable, "-m", __name__, tokenizer, str(size)]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # From the package's own folder, since Ray may have shipped it, and not installed it.
        with subprocess.Popen(command, stdin=text, cwd=Path(__file__).parents[2], **pipes) as child:
            try:
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        model, errors = child.communicate(timeout=0.5)
                        break
                    meter.add()
            finally:
                child.kill()
    meter.add()  # Ctrl-C reaches the child too
    if child.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise StudyError(f"SentencePiece failed: {cause or 'it was killed'}. Check free memory.")
    return bytes(model)


def _learn_subwords(tokenizer: str, size: int, sample: Sequence[str], layout: str) -> bytes:
    model = io.BytesIO()
    has_skipped = any(_SKIPPED in line for line in sample)
    symbols: dict[str, Any] = {"user_defined_symbols": [_SKIPPED]} if has_skipped else {}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=map(_for_training, sample),
        input_format=layout,
        model_writer=model,
        model_type=tokenizer,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentence_length=1 << 22,
        # The default would rewrite full-width punctuation, which then never matches a reference.
        normalization_rule_name="identity",
        pad_id=tokens.PAD,
        unk_id=tokens.UNKNOWN,
        bos_id=tokens.START,
        eos_id=tokens.END,
        num_threads=1,  # so that every machine learns the same pieces
        minloglevel=2,
        **symbols,
    )
    return model.getvalue()


def _for_training(line: str) -> str:
    """SentencePiece would learn nothing from `<unk>`, not even its characters."""
    for special in SPECIALS:
        line = line.replace(special, f"{special[:-1]} >")
    return escaped(line).replace(_SKIPPED, " ")


if __name__ == "__main__":
    given = [line[:-1].decode() for line in sys.stdin.buffer]
    layout = "tsv" if sys.argv[1] == "bpe" else "text"
    sys.stdout.buffer.write(_learn_subwords(sys.argv[1], int(sys.argv[2]), given, layout))
