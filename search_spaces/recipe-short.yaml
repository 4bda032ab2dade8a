# The recurrent recipe, cut to minutes of one core. See docs/training.md.
data:
  source: en
  target: de
  train: multi30k-tokenized/train       # data/task1/tok/ of the GitHub repository multi30k/dataset
  valid: multi30k-tokenized/val
  test: multi30k-tokenized/test_2016_flickr
  bleu_tokenizer: none                  # as published scores on this text are
base:
  score: general
  input_feeding: false                  # so that the decoder runs as one fused call
  hidden_size: 256
  vocab_size: 4000
  share_embeddings: true
  layer_norm: true
  dropout: 0.15
  optimizer: muon
  learning_rate: 0.009
  weight_decay: 0.1
  batch_tokens: 1200
  epochs: 6
seeds: [1, 2]
