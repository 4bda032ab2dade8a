"""Training steps, and all the state that is needed to resume from one of them."""

from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor

from study.data.tokens import TokenPairs
from study.nmt import devices
from study.nmt.batches import Batch, make_batch
from study.nmt.models.build import new_model
from study.nmt.tensors import under
from study.nmt.training.attention_warmup import AttentionWarmup
from study.nmt.training.buckets import make_bucketed_batch
from study.nmt.training.graphs import CapturedStep
from study.nmt.training.optimizers import set_learning_rate
from study.nmt.training.order import TrainingOrder
from study.nmt.training.schedules import learning_rate
from study.nmt.training.step import TrainingStep
from study.spec.settings import Settings


class Trainer:
    def __init__(
        self,
        settings: Settings,
        vocab_size: int,
        pairs: TokenPairs,
        seed: int,
        device: str,
        cuda_graphs: bool = False,
    ) -> None:
        """With `cuda_graphs` on the CPU, the step that a GPU would capture runs eagerly."""
        devices.keep_freed_memory()
        self.settings, self.pairs, self.device = settings, pairs, torch.device(device)
        self.model = new_model(settings, vocab_size, seed).to(device)
        self.model.freeze(settings.freeze)
        self.order = TrainingOrder(pairs, settings.batch_tokens, seed)
        self.total_steps = settings.most_updates(self.order.steps_per_epoch)
        self.decay_from: int | None = None  # once it has converged
        self.warmup = AttentionWarmup(self.model, pairs.source, self.total_steps)
        self.warmup.set_step(0)
        self.step = 0
        self.tokens = self._tokens_taken = 0
        self._cuda_graphs = cuda_graphs
        self._update = TrainingStep(self.model, capturable=cuda_graphs)
        self._run = self._runner()
        torch.manual_seed(seed)

    def _runner(self) -> Callable[[Batch], None]:
        if self._cuda_graphs and self.device.type == "cuda":
            return CapturedStep(self._update, self.device)
        return self._update

    def loss_sum(self) -> float:
        """The negative log-likelihood since `take_mean_loss`. This waits for the device."""
        return self._update.loss_sum.item()

    def take_mean_loss(self) -> float:
        mean = self.loss_sum() / (self.tokens - self._tokens_taken)
        self._update.loss_sum.zero_()
        self._tokens_taken = self.tokens
        return mean

    def train_step(self) -> None:
        if not self.model.training:
            self.model.train()
        rows = self.order.rows(self.step)
        rate = learning_rate(
            self.settings, self.step, self.order.steps_per_epoch, self.total_steps, self.decay_from
        )
        for optimizer in self._update.optimizers.values():
            set_learning_rate(optimizer, rate)
        make = make_bucketed_batch if self._cuda_graphs else make_batch
        self._run(make(self.pairs, rows, self.device))
        self.step += 1
        if self.warmup.set_step(self.step):
            self._run = self._runner()
        self.tokens += int(self.pairs.target.lengths_of(rows).sum())

    def state(self) -> dict[str, Tensor]:
        update = self._update
        state = {
            "counts": torch.tensor([self.step, self.tokens, self._tokens_taken]),
            "loss_sum": update.loss_sum,
            "random.cpu": torch.get_rng_state(),
        }
        if self.device.type == "cuda":
            state["random.cuda"] = torch.cuda.get_rng_state(self.device)
        state |= self.model.state_dict(prefix="model.")
        if update.reinforce:
            state |= update.reinforce.state_dict(prefix="reinforce.")
        for prefix, optimizer in update.optimizers.items():
            for number, slots in optimizer.state_dict()["state"].items():
                state |= {f"{prefix}.{number}.{name}": value for name, value in slots.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        update = self._update
        self.step, self.tokens, self._tokens_taken = state["counts"].tolist()
        self.warmup.set_step(self.step)
        update.loss_sum.copy_(state["loss_sum"])
        torch.set_rng_state(state["random.cpu"])
        if self.device.type == "cuda" and "random.cuda" in state:
            torch.cuda.set_rng_state(state["random.cuda"], self.device)
        self.model.load_state_dict(under("model.", state))
        if update.reinforce:
            update.reinforce.load_state_dict(under("reinforce.", state))
        for prefix, optimizer in update.optimizers.items():
            slots: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, value in under(f"{prefix}.", state).items():
                number, name = key.split(".")
                slots[int(number)][name] = value.clone()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": slots})
        self._run = self._runner()  # any graphs hold the optimizer's old tensors
