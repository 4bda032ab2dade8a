"""`gpus: auto` and `cuda_graphs: auto`: what a study measures on a card, and then chooses."""
