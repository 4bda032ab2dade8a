"""Training any model: the order of batches, the objective, optimizers and the step."""
