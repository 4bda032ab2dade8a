"""The time of one attention step at source lengths of 50 and 500, in alternating runs."""

import time
from itertools import product
from statistics import median

import torch

from study.nmt.kernels.scope import fast_kernels
from study.nmt.models.attention import build_attention
from study.nmt.models.context import attend, prepare_source
from study.spec.settings import Settings

SENTENCES, SIZE, STEPS, ROUNDS = 32, 256, 50, 15


def step_microseconds(attention, length, learning):
    """With `learning`, a step's share of the backward pass counts too."""
    states = torch.randn(SENTENCES, length, SIZE, requires_grad=learning)
    queries = torch.randn(STEPS, SENTENCES, 1, SIZE, requires_grad=learning).unbind()
    positions = torch.arange(STEPS).split(1)
    with torch.set_grad_enabled(learning), fast_kernels():
        source = prepare_source(attention, states, torch.full((SENTENCES, 1, length), True))
        started = time.process_time()
        steps = [attend(attention, q, source, t) for q, t in zip(queries, positions, strict=True)]
        if learning:
            torch.stack([step.context_BQH for step in steps]).square().sum().backward()
    return (time.process_time() - started) / STEPS * 1e6


def main():
    torch.set_num_threads(1)
    for kind, window in [*product(("local_m", "local_p"), (5, 10)), ("global", None)]:
        attention = build_attention(
            Settings.of({"attention": kind, "score": "dot", "window": window}), SIZE
        )
        for learning in (False, True):
            rounds = [
                [step_microseconds(attention, length, learning) for length in (50, 500)]
                for _ in range(ROUNDS)
            ]
            short, long = (median(column) for column in zip(*rounds, strict=True))
            phase = "with backward" if learning else "forward"
            print(f"{kind}, D={window}, {phase}: {short:.0f} and {long:.0f} µs, {long / short:.2f}")


if __name__ == "__main__":
    main()
