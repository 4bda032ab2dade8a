# The model of Hansards that the reference study adaptation.yaml starts from.
# The repository's reports/reference/adaptation/ says how to make the two folders of data.
data:
  source: fr
  target: en
  train: hansards/train
  valid: hansards/val
  test: hansards/test
  limit: 4000
  corpora: {captions: captions/train}   # not trained on, but the vocabulary covers it
seeds: [1]
