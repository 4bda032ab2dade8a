"""One small sweep, and a check that breaking it off changed nothing."""

import json

import pytest
from helpers import TINY, train_all, write_tiny_corpus

SWEEP = TINY.replace("epochs: 3", "epochs: 8") + (
    "space: {attention: [global, local_p, hard]}\nseeds: [1, 2]\ncheckpoint_seconds: 0.2\n"
    "resources: {require_gpu: false, cuda_graphs: false}\n"  # its GPUs are only Ray's logical ones
)


@pytest.fixture
def sweep(tmp_path):
    write_tiny_corpus(tmp_path)
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    return tmp_path


@pytest.fixture(scope="session")
def check_equal_to_unbroken(tmp_path_factory):
    """Asserts that a store has each trial once, with an unbroken run's weights and scores."""
    from study.nmt import devices, tensors

    folder = tmp_path_factory.mktemp("unbroken")
    write_tiny_corpus(folder)
    (folder / "sweep.yaml").write_text(SWEEP)
    with devices.threads(1):
        unbroken = train_all(folder / "sweep.yaml").store

    def outcomes(store):
        return {
            key: (
                {
                    name: value
                    for name, value in record.metrics.items()
                    if not name.endswith(("_ms", "_seconds"))
                },
                record.training.curve,
                {
                    name: w.tolist()
                    for name, w in tensors.from_bytes(store.trials.weights(record)).items()
                },
            )
            for key, record in store.records_of(store.study("sweep")).items()
        }

    def check(store):
        assert outcomes(store) == outcomes(unbroken)
        entries = store.files.entries("trials", "record.json", recursive=True)
        # A worker that is going down may still record a failure, which a later attempt replaces.
        statuses = [json.loads(store.files.get(entry.path))["status"] for entry in entries]
        assert statuses.count("completed") == 6
        assert len(store.files.entries("weights", recursive=True)) == 6
        assert not store.files.entries("checkpoints", recursive=True)

    return check
