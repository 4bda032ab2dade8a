# The base, and each value changed alone, with the learning rate tuned fairly for every arm.
data: {corpus: toy}
design: ablation
base:
  attention: local_m
  window: 5
  embedding_size: 32
  hidden_size: 64
space:
  attention: [none, global]
  window: [1]
  encoder: [forward]
tune:                                   # tried on the first seed; verdicts rest on the others
  learning_rate: [5e-3, 1e-2]
settle: {margin: 2, max_seeds: 9}       # more seeds, until each arm is better, worse or equivalent
