# Reference study: does the best score function depend on the attention type?
data:                       # as in multi30k.yaml, whose trials are reused
  corpus: multi30k
  source: de
  target: en
  limit: 2500
  tests: [test_2017_flickr, test_2017_mscoco, test_2018_flickr]
base: {window: 5}
space:
  attention: [global, local_m, local_p]
  score: [dot, general]
verdict_sets: [test, test_2017_flickr, test_2017_mscoco, test_2018_flickr]
settle: {margin: 1}
