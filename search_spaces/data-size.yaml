# Would more data help? Quality against the size of the training set.
data: {corpus: toy}
base:
  embedding_size: 32
  hidden_size: 64
space:
  train_pairs: [375, 1500, all]         # each sample is part of the next
seeds: [1, 2, 3]
