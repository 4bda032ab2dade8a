# Reference study: the RNN against the Transformer, on two sizes of Multi30k, German to English.
data:
  corpus: multi30k
  source: de
  target: en
  limit: 6000               # of 29,000, so that two cores can train every trial to convergence
  tests: [test_2017_flickr, test_2017_mscoco, test_2018_flickr]
space:
  architecture: [rnn, transformer]
  train_pairs: [1500, all]
verdict_sets: [test, test_2017_flickr, test_2017_mscoco, test_2018_flickr]
settle: {margin: 1}
