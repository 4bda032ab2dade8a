"""The latency of exports for serving, side by side, in alternating rounds on one thread.

python -m benchmarks.speed.export_latency SOURCES FOLDER...

Each round translates the same lines of SOURCES one at a time. Ratios are to the first folder.
"""

import argparse
import time
from pathlib import Path
from statistics import median

from study.production.runtimes import served_from
from study.textfiles import read_lines


def milliseconds(translator, lines):
    started = time.process_time()
    for line in lines:
        list(translator.translate([line]))
    return 1000 * (time.process_time() - started) / len(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--lines", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    lines = list(read_lines(options.sources))[: options.lines]
    translators = [served_from(folder) for folder in options.folders]
    rounds = [[milliseconds(each, lines) for each in translators] for _ in range(options.rounds)]
    for place, folder in enumerate(options.folders):
        ratios = [times[place] / times[0] for times in rounds]
        print(
            f"{folder}: {median(times[place] for times in rounds):.1f} ms, "
            f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
