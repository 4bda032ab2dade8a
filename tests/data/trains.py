"""Twelve pairs of Finnish and Swedish, and a way to read them back."""

import json

import pytest
from helpers import write_lines

from study.data.readers.reading import read_as_written
from study.spec.schema import DataSpec

SWEDISH = [f"Tåg {n} är sent & fullt." for n in range(12)]
FINNISH = [f"Juna {n} on myöhässä." for n in range(12)]
PAIRS = list(zip(FINNISH, SWEDISH, strict=True))
SIDES = [FINNISH, SWEDISH]


@pytest.fixture
def read(tmp_path):
    def read(files, is_scored=False, **more):
        spec = DataSpec(**{"source": "fi", "target": "sv", "train": files} | more)
        return [*read_as_written(spec.train, tmp_path, spec, is_scored).tidied().sides.values()]

    return read


def write_table(path, rows):
    write_lines(path, map("\t".join, rows))


def write_objects(path, objects):
    write_lines(path, map(json.dumps, objects))
