"""What a GPU would run, as far as the CPU can show it."""

import numpy as np
import pytest
import torch
from architectures import AWKWARD, batch_of, every_rnn, random_model, random_pairs
from stand_in import gpu_path
from torch import Tensor
from torch.overrides import TorchFunctionMode

from study.data.tokenizer import END, PAD, START
from study.nmt import devices
from study.nmt.decoding.beam import beam_search
from study.nmt.decoding.forced import negative_log_likelihoods
from study.nmt.kernels import fused_cells
from study.nmt.training.step import TrainingStep


class Waits(TorchFunctionMode):
    """Counts the calls that would make the host wait for a GPU."""

    NAMES = frozenset(
        "cpu item tolist nonzero unique masked_select equal tensor "  # noqa: SIM905
        "__bool__ __int__ __float__ __index__".split()
    )
    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += function.__name__ in self.NAMES
        if function.__name__ in ("__getitem__", "__setitem__"):
            indices = args[1] if isinstance(args[1], tuple) else [args[1]]
            self.count += any(isinstance(i, Tensor) and i.dtype == torch.bool for i in indices)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize("eagerness_to_end", [-9, 1, 3])
@pytest.mark.parametrize(
    "values", [{}, {"attention": "local_p", "window": 1, "decoder": "bahdanau", "cell": "gru"}]
)
def test_beam_search_waits_a_few_times_a_batch(values, eagerness_to_end, beam_size):
    model, pairs = random_model(values | {"layers": 2}), random_pairs(AWKWARD * 8)
    model.output_bias.data[END] += eagerness_to_end
    source, limits = batch_of(pairs).source_BS, pairs.source.lengths + 4
    arguments = [model], source, limits, beam_size, (PAD, START), True
    with Waits() as on_cpu:
        expected = beam_search(*arguments)
    with gpu_path(), Waits() as on_gpu:
        best = beam_search(*arguments)
    assert best == [(tokens, attended, pytest.approx(s)) for tokens, attended, s in expected]
    assert 2 <= on_gpu.count <= 5
    assert on_cpu.count > max(len(hypothesis.tokens) for hypothesis in best)


@every_rnn
def test_bf16_means_bf16_in_every_recurrent_kernel(values, monkeypatch):
    seen = []

    def watch(owner, name):
        def kernel(*given):
            tensors = [t for t in torch.utils._pytree.tree_leaves(given) if isinstance(t, Tensor)]
            seen.extend(tensor.dtype for tensor in tensors)
            if owner is torch:  # autocast would choose fp16, and cuDNN wants one aligned buffer
                assert not torch.is_autocast_enabled("cpu")
                first, second = given[2]
                assert second.data_ptr() == first.data_ptr() + first.nbytes
                spare = first.untyped_storage().nbytes() - first.nbytes - second.nbytes
                assert (spare, first.shape[1] % 8) == (2 * first[:, 0].nbytes, 0)
            return real(*given)

        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, kernel)

    for name in ("lstm", "gru"):
        watch(torch, name)
        watch(fused_cells, f"_{name}_cell")
    monkeypatch.delattr(torch.nn.LSTM, "forward")
    monkeypatch.delattr(torch.nn.GRU, "forward")
    model = random_model(values | {"precision": "bf16", "dropout": 0.1}).float().train()
    with gpu_path():
        TrainingStep(model)(batch_of(random_pairs([(10, 2), (2, 3)])))
    assert set(seen) == {torch.bfloat16}
    assert all(weight.isfinite().all() for weight in model.parameters())


def test_tf32_is_off_while_a_model_runs_and_then_as_it_was():
    def switches():
        return [torch._C._get_fp32_precision_getter("cuda", kind) for kind in ("matmul", "rnn")]

    model, pairs, seen = random_model({}), random_pairs(AWKWARD), []
    model.source_embedding.register_forward_hook(lambda *_: seen.append(switches()))
    model.source_embedding.weight.register_hook(lambda _: seen.append(switches()))
    before = switches()
    TrainingStep(model)(batch_of(pairs))
    negative_log_likelihoods(model, pairs)
    beam_search([model], batch_of(pairs).source_BS, np.full(5, 2), 2)
    assert len(seen) == 4
    assert "tf32" in before and "tf32" not in np.ravel(seen)
    assert switches() == before


def test_a_missing_gpu_is_refused_with_the_reason(monkeypatch):
    monkeypatch.setattr(devices, "probe_gpu", lambda device: f"{device} is broken.")
    with pytest.raises(devices.InputError, match="cuda:1 is broken"):
        devices.check_device("cuda:1")
