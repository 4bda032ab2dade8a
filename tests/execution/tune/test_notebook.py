"""The example notebook in a real kernel, with its run interrupted once."""

from pathlib import Path

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from benchmarks.scale.measured import workers_under

pytestmark = pytest.mark.ray
NOTEBOOK = Path(__file__).parents[3] / "examples/notebook.ipynb"


@pytest.mark.slow
def test_it_goes_from_a_dict_to_a_model_and_survives_an_interrupt(tmp_path):
    manager, client = start_new_kernel(cwd=str(tmp_path), startup_timeout=120)
    shown, interrupts = [], [manager.interrupt_kernel]

    def note(message):
        text = message["content"].get("data", {}).get("text/plain", "")
        shown.append(text)
        is_training = message["msg_type"] == "update_display_data" and "0%" not in text.split()
        if is_training and "seed 1" in text and interrupts:
            interrupts.pop()()

    def execute(code):
        return client.execute_interactive(code, timeout=300, output_hook=note)["content"]

    try:
        for cell in nbformat.read(NOTEBOOK, 4).cells:
            if cell.source == "study.run(attention)":
                assert execute(cell.source)["ename"] == "KeyboardInterrupt"
                assert not workers_under(psutil.Process(manager.provisioner.pid))
                assert [*tmp_path.glob("runs/checkpoints/*/0*"), *tmp_path.glob("runs/weights/*")]
            if cell.cell_type == "code":
                assert (reply := execute(cell.source))["status"] == "ok", reply
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert any("'difference': -" in text for text in shown)
    assert any("Epoch" in text and "Loss" in text for text in shown)
    boards = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "boards")).Reload()
    assert [len(boards.Scalars(run, "valid_perplexity")) for run in boards.Runs()] == [8] * 6
