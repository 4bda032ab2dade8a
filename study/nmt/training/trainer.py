"""Training steps, and all the state that is needed to go on from one of them."""

from collections import defaultdict

import torch
from torch import Tensor

from study.data.tokens import TokenPairs
from study.nmt.batches import make_batch
from study.nmt.decoding.forced import teacher_force
from study.nmt.models.build import new_model
from study.nmt.tensors import under
from study.nmt.training.objective import Reinforce
from study.nmt.training.optimizers import build_optimizer, set_learning_rate
from study.nmt.training.order import TrainingOrder
from study.nmt.training.schedules import learning_rate
from study.spec.settings import Settings


class Trainer:
    def __init__(
        self, settings: Settings, vocab_size: int, pairs: TokenPairs, seed: int, device: str
    ) -> None:
        self.settings, self.pairs, self.device = settings, pairs, torch.device(device)
        self.model = new_model(settings, vocab_size, seed).to(device)
        self.reinforce = Reinforce().to(device) if self.model.samples_attention else None
        self.parameters = list(self.model.parameters())
        self.optimizer = build_optimizer(settings, self.model)
        self.order = TrainingOrder(pairs, settings.batch_tokens, seed)
        self.total_steps = max(1, round(settings.epochs * self.order.steps_per_epoch))
        self.step = 0
        self.tokens = self._tokens_taken = 0
        # Kept on the device, so that a step never waits for a GPU.
        self._loss_sum = torch.zeros((), dtype=torch.float64, device=device)
        torch.manual_seed(seed)

    def loss_sum(self) -> float:
        """The negative log-likelihood since `take_mean_loss`. This waits for the device."""
        return self._loss_sum.item()

    def take_mean_loss(self) -> float:
        mean = self.loss_sum() / (self.tokens - self._tokens_taken)
        self._loss_sum.zero_()
        self._tokens_taken = self.tokens
        return mean

    def train_step(self) -> None:
        settings = self.settings
        if not self.model.training:
            self.model.train()
        batch = make_batch(self.pairs, self.order.rows(self.step), self.device)
        with torch.autocast(self.device.type, torch.bfloat16, settings.precision == "bf16"):
            forced = teacher_force(
                self.model, batch, settings.label_smoothing, self.model.samples_attention
            )
            loss = forced.loss + self.reinforce(forced, batch) if self.reinforce else forced.loss
        # The papers' rates and clipping norms are for a loss averaged over sentences.
        (loss / len(batch.real_R if settings.optimizer == "adam" else batch.target_BT)).backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, settings.clip_norm, foreach=True)
        rate = learning_rate(settings, self.step, self.order.steps_per_epoch, self.total_steps)
        set_learning_rate(self.optimizer, rate)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self._loss_sum -= forced.log_probability_BT.sum()
        self.step += 1
        self.tokens += len(batch.real_R)

    def state(self) -> dict[str, Tensor]:
        state = {
            "counts": torch.tensor([self.step, self.tokens, self._tokens_taken]),
            "loss_sum": self._loss_sum,
            "random.cpu": torch.get_rng_state(),
        }
        if self.device.type == "cuda":
            state["random.cuda"] = torch.cuda.get_rng_state(self.device)
        state |= self.model.state_dict(prefix="model.")
        if self.reinforce:
            state |= self.reinforce.state_dict(prefix="reinforce.")
        for number, slots in self.optimizer.state_dict()["state"].items():
            state |= {f"optimizer.{number}.{name}": value for name, value in slots.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self.step, self.tokens, self._tokens_taken = state["counts"].tolist()
        self._loss_sum.copy_(state["loss_sum"])
        torch.set_rng_state(state["random.cpu"])
        if self.device.type == "cuda" and "random.cuda" in state:
            torch.cuda.set_rng_state(state["random.cuda"], self.device)
        self.model.load_state_dict(under("model.", state))
        if self.reinforce:
            self.reinforce.load_state_dict(under("reinforce.", state))
        slots: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in under("optimizer.", state).items():
            number, name = key.split(".")
            slots[int(number)][name] = value.clone()
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": slots})
