"""Running a `study` command and measuring it from outside."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time

import psutil


def study(folder, *arguments):
    """Its JSON, its wall seconds, and its peak memory in MB."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        command = [sys.executable, "-m", "study", *arguments, "--json"]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        output.seek(0)
        messages.seek(0)
        if status:
            sys.exit(messages.read())
        return json.load(output), time.perf_counter() - started, usage.ru_maxrss / 1024


def workers_under(process):
    found = []
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * ("ray::ResourceTrainable" in " ".join(child.cmdline()))
    return found


def write_corpus(folder, splits):
    for split, pairs in splits.items():
        for side, lines in zip(("xx", "yy"), (pairs.source, pairs.target), strict=True):
            (folder / f"{split}.{side}").write_text("".join(f"{line}\n" for line in lines))
    return "data: {source: xx, target: yy, train: train, valid: valid, test: test}\n"
