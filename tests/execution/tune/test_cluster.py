import http.client
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run_study, wait_for
from services import Cluster, is_alive, start_study

import study
from benchmarks.scale.measured import workers_under
from study.store.store import Store
from study.store.texts import Texts

pytestmark = pytest.mark.ray
RUN = "run", "sweep.yaml", "--json", "--set=resources.gpus=1"
OWN_CODE = """
from study.plugins import Score

class Halved(Score):
    def forward(self, query, keys):
        return query @ keys.mT / 2

def length(sources, hypotheses, references):
    return map(len, hypotheses)
"""


@pytest.fixture(scope="module")
def head():
    with Cluster() as started:
        started.start()
        yield started


@pytest.fixture
def cluster(head):
    while len(head.workers) < 2:
        head.add_worker()
    return head


def run_on(cluster, folder, *arguments):
    return run_study(folder, *arguments, "--address", cluster.address, env=cluster.env)


def test_a_cluster_without_gpus_yet_is_waited_for(head, sweep):
    assert not head.workers
    changes = [
        "resources.autoscale=true",
        "resources.gpus=1",
        "space={attention: none}",
        "seeds=[1]",
    ]
    driver = start_study(
        sweep, *RUN, *(f"--set={c}" for c in changes), "--address", head.address, env=head.env
    )
    assert any("Waiting for the cluster" in line for line in driver.stderr)
    head.add_worker()
    out, err = driver.communicate()
    assert json.loads(out)["trained"] == 1, err


def test_resources_that_no_node_has_are_refused(cluster, sweep):
    done = run_on(cluster, sweep, *RUN, "--set", "resources.cpus=2")
    assert done.returncode == 2
    assert "needs 2 CPUs and 1 GPUs, and no node has that" in done.stderr


def test_a_clusters_gpus_are_required_by_default(cluster, sweep, no_real_gpu):
    done = run_on(cluster, sweep, *RUN[:-1], "--set=resources=null")
    assert (done.returncode, "The study requires a GPU" in done.stderr) == (1, True), done.stderr
    assert not (sweep / "runs/trials").exists()


def test_a_store_that_nodes_do_not_share_is_refused(cluster, sweep):
    # This path is another folder for each process.
    done = run_on(cluster, sweep, *RUN, "--store", "/proc/self/cwd/runs")
    assert done.returncode == 1
    assert "does not see /proc/self/cwd/runs" in done.stderr
    assert not (sweep / "runs/trials").exists()


def test_a_search_on_shared_gpus_with_our_code_shipped_then_a_confirmed_pick(cluster, sweep):
    # The driver runs a marked copy of the package, which the workers have no other way to get.
    shutil.copytree(
        Path(study.__file__).parent, sweep / "study", ignore=shutil.ignore_patterns("__pycache__")
    )
    marked = sweep / "study/trial/evaluation.py"
    marked.write_text(marked.read_text().replace('f"torch {', 'f"shipped torch {'))
    (sweep / "own.py").write_text(OWN_CODE)  # which no worker has either
    changes = [
        "base.score=own.py:Halved",
        "metrics={length: own.py:length}",
        "design=search",
        "space={learning_rate: [1e37, 1e-6, 1e-5, 3e-5, 1e-4, 0.005, 0.01, 0.02, 0.03]}",
        "resources={gpus: 0.5, cpus: 0.5, require_gpu: false, cuda_graphs: false}",
        "checkpoint_seconds=300",
        "seeds=[1]",
    ]
    done = run_on(cluster, sweep, *RUN, *(f"--set={change}" for change in changes))
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert (counts["diverged"], counts["trained"] + counts["pruned"]) == (1, 8)
    picked = run_on(cluster, sweep, "pick", "sweep", "--confirm", "1", "--json", "--trust-code")
    assert json.loads(picked.stdout)["seeds"] == [1001], picked.stderr
    assert json.loads(picked.stdout)["metrics"]["test_length"] > 0
    store = Store(sweep / "runs")
    records = store.records_of(store.study("sweep")).values()
    assert all("cuda" in r.training.device or "given GPU 0" in r.training.device for r in records)
    assert all(
        r.details["versions"].startswith("shipped") for r in records if r.status == "completed"
    )
    assert not list(sweep.glob("runs/checkpoints/*/*"))


def test_kills_of_the_driver_a_worker_and_a_node_lose_nothing_on_s3(
    cluster, sweep, check_equal_to_unbroken, monkeypatch
):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.setenv(name, cluster.env[name])
    url = f"s3://bucket/runs?endpoint_override=http://127.0.0.1:{cluster.s3_port}"
    server = http.client.HTTPConnection("127.0.0.1", cluster.s3_port)
    server.request("PUT", "/bucket")
    assert server.getresponse().status == 200
    store = Store(url, missing_ok=True)

    def wait_for_a_checkpoint():
        before = set(store.files.entries("checkpoints", recursive=True))
        wait_for(lambda: set(store.files.entries("checkpoints", recursive=True)) - before)

    def start():
        return start_study(
            sweep, *RUN, "--store", url, "--address", cluster.address, env=cluster.env
        )

    with start() as driver:
        wait_for_a_checkpoint()
        driver.kill()
    wait_for(lambda: not any(map(workers_under, cluster.workers)))
    driver = start()
    wait_for(lambda: all(map(workers_under, cluster.workers)))
    wait_for_a_checkpoint()
    workers_under(cluster.workers[1])[0].kill()
    cluster.remove_worker()
    out, err = driver.communicate()
    assert (driver.returncode, json.loads(out)["failed"]) == (0, 0), err
    assert err.count("A worker was lost") >= 2, err
    check_equal_to_unbroken(store)
    assert run_study(sweep, "export", "sweep", "model", "--store", url).returncode == 0


IN_PARTS = """
from study.cli import main
from study.prepare import translations
from study.trial import exported

translations.PART_LINES = 4
exported.translator_of = None  # in the driver alone
main()
"""


def test_the_nodes_translate_and_neither_a_stop_nor_a_lost_worker_repeats_it(
    cluster, sweep, exports
):
    changes = [
        "data.corpora={made: {source: train, translate_with: parent}}",
        "base={start_from: parent, train_on: made, updates: 4}",
        "space={freeze: [encoder]}",
    ]
    command = [sys.executable, "-c", IN_PARTS, *RUN, *(f"--set={each}" for each in changes)]
    options = {
        "cwd": sweep,
        "env": cluster.env,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }

    def parts():
        return {path: path.stat().st_mtime_ns for path in sweep.glob("runs/translations/*/*/0*")}

    def translators():
        family = (p for node in cluster.workers for p in node.children(recursive=True))
        return [p for p in family if is_alive(p) and "_Translator" in "".join(p.cmdline())]

    driver = subprocess.Popen([*command, "--address", cluster.address], **options)
    wait_for(parts)
    driver.terminate()
    _, err = driver.communicate()
    before = parts()
    assert (driver.returncode, len(before) < 100) == (130, True), err
    wait_for(lambda: not translators())
    driver = subprocess.Popen([*command, "--address", cluster.address], **options)
    wait_for(lambda: len(parts()) > len(before))
    assert len(translators()) == 2
    for process in translators():
        process.kill()
    out, err = driver.communicate()
    assert json.loads(out)["trained"] == 2, err
    assert before.items() < parts().items() and len(parts()) == 100 + 5
    store = Store(sweep / "runs")
    made = Texts(store.files).parts(store.study("sweep").corpus.corpora["made"].text, "")
    (pairs,) = made
    assert pairs.target[:8] == [*study.Translator(sweep / "parent").translate(pairs.source[:8])]
    assert "parent" in store.study("sweep").baselines


IN_SHARDS = """
from study.cli import main
from study.prepare import token_shards, training_text

training_text.SHARD_PAIRS = 70
token_shards.TokenShards._encode = None  # in the driver alone
main()
"""


@pytest.mark.slow
def test_the_nodes_tokenize_the_shards_and_map_one_copy(cluster, sweep):
    changes = "space={attention: none}", "base.epochs=1"
    command = [sys.executable, "-c", IN_SHARDS, *RUN, *(f"--set={each}" for each in changes)]
    done = subprocess.run(
        [*command, "--address", cluster.address], cwd=sweep, env=cluster.env, capture_output=True
    )
    assert json.loads(done.stdout)["trained"] == 2, done.stderr
    assert len([*sweep.glob("runs/vocabularies/*/*/*tokens.arrow")]) == 6
    # The nodes are on one machine, and so have one folder.
    assert len([*cluster.home.glob("session_2*/nmt-study/*/target.tokens")]) == 1
