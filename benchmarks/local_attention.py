"""The time of one attention step at source lengths of 50 and 500, in alternating runs."""

import time
from itertools import product
from statistics import median

import torch

from study.nmt.attention import build_attention
from study.spec.settings import resolve

SENTENCES, SIZE, STEPS, ROUNDS = 32, 256, 50, 15


def step_microseconds(attention, length, learning):
    """With `learning`, a step's share of the backward pass counts too."""
    states = torch.randn(SENTENCES, length, SIZE, requires_grad=learning)
    queries = torch.randn(STEPS, SENTENCES, 1, SIZE, requires_grad=learning).unbind()
    with torch.set_grad_enabled(learning):
        source = attention.source(states, torch.full((SENTENCES,), length))
        started = time.process_time()
        steps = [attention(query, source, range(t, t + 1)) for t, query in enumerate(queries)]
        if learning:
            torch.stack([step.context_BQH for step in steps]).square().sum().backward()
    return (time.process_time() - started) / STEPS * 1e6


def main():
    torch.set_num_threads(1)
    for kind, window in [*product(("local_m", "local_p"), (5, 10)), ("global", None)]:
        given = {"attention": kind, "hidden_size": SIZE} | ({"window": window} if window else {})
        attention = build_attention(resolve(given))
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
