# A Transformer for a small corpus. See docs/training.md.
data:
  source: en
  target: de
  train: multi30k-tokenized/train       # data/task1/tok/ of the GitHub repository multi30k/dataset
  valid: multi30k-tokenized/val
  test: multi30k-tokenized/test_2016_flickr
  bleu_tokenizer: none                  # as published scores on this text are
base:
  architecture: transformer
  layers: 4
  decoder_layers: 3
  vocab_size: 4000
  dropout: 0.2
  learning_rate: 0.007
  weight_decay: 0.07
  batch_tokens: 1800
  epochs: 26
seeds: [1]
