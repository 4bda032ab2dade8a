# Reference study: the four axes on Multi30k, German to English, downloaded on first use.
data:
  corpus: multi30k
  source: de
  target: en
  limit: 2500               # of 29,000, so that two cores can train every trial to convergence
  tests: [test_2017_flickr, test_2017_mscoco, test_2018_flickr]
design: ablation
base: {attention: local_m, window: 5}   # local, so that the window can vary
space:
  attention: [none, global, local_p]
  score: [concat]
  window: [1]
  encoder: [reversed]
verdict_sets: [test, test_2017_flickr, test_2017_mscoco, test_2018_flickr]
settle: {margin: 1}
