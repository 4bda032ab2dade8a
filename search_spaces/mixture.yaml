# Does another corpus help? Your own domain alone, mixed with general text, and given more weight.
data:
  source: fr
  target: en
  train: domain/train                   # put in your own files
  valid: domain/valid
  test: domain/test
  corpora:                              # name all now: one that is added later trains all again
    general: general/train
  tests:
    general: general/test
space:
  train_on: [train, train + general, 3 * train + general]
settle: {margin: 1}
