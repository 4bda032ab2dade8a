# A recurrent recipe for a small corpus. See docs/training.md.
data:
  source: en
  target: de
  train: multi30k-tokenized/train       # data/task1/tok/ of the GitHub repository multi30k/dataset
  valid: multi30k-tokenized/val
  test: multi30k-tokenized/test_2016_flickr
  bleu_tokenizer: none                  # as published scores on this text are
base:
  score: general
  hidden_size: 256
  vocab_size: 4000
  share_embeddings: true
  layer_norm: true
  dropout: 0.3
  optimizer: muon
  learning_rate: 0.007
  weight_decay: 0.07
  batch_tokens: 1500
  epochs: 22
seeds: [1, 2]
