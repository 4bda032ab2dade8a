"""Long sentences, constructed by joining consecutive pairs of a study's data.

python -m benchmarks.scale.join_pairs FOLDER STUDY_FILE [--set KEY=VALUE]

It writes each split as FOLDER/SPLIT.LANGUAGE. No pair moves to another split.
"""

import argparse
from pathlib import Path

from benchmarks.scale.measured import splits_of

LEAST_WORDS = 40


def joined(pairs, least_words):
    """Pairs at the end that fall short of another long one are left out."""
    sources, targets = [], []
    for source, target in zip(pairs.source, pairs.target, strict=True):
        sources += source.split()
        targets += target.split()
        if len(sources) >= least_words:
            yield " ".join(sources), " ".join(targets)
            sources, targets = [], []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("study_file", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    info, splits = splits_of(options.study_file, options.set)
    options.folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for split, pairs in splits.items():
        files[split] = list(joined(pairs, LEAST_WORDS))
        print(f"{split}: {len(pairs):,} pairs joined into {len(files[split]):,}")
    for name, pairs in files.items():
        for side, language in enumerate((info.source, info.target)):
            text = "".join(f"{pair[side]}\n" for pair in pairs)
            (options.folder / f"{name}.{language}").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
