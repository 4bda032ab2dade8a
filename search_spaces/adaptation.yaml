# Reference study: from parliament to captions. Train from scratch, mix the corpora, or fine-tune?
# It needs the data of adaptation-parent.yaml, and that study's export in the folder `parent`.
data:
  source: fr
  target: en
  train: captions/train
  valid: captions/val
  test: captions/test
  limit: 4000
  corpora: {parliament: hansards/train}
  tests: {parliament: hansards/test}    # to see what is forgotten
space:
  start_from: [none, parent]
  train_on: [train, train + parliament]
settle: {margin: 1, max_seeds: 5}
