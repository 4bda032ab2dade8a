# Reference study: the RNN against the Transformer, on 6,000 pairs of Multi30k.
# benchmarks/peers/peer_baseline.py writes the Eole baseline. Without its files, add --set 'baselines={}'.
data:
  corpus: multi30k
  source: de
  target: en
  limit: 6000
  tests: [test_2017_flickr, test_2017_mscoco, test_2018_flickr]
design: ablation
base:                       # as in the report. Remove it for a study of your own
  attention: global
  input_feeding: false
  learning_rate: 0.009
  weight_decay: 0.1
  dropout: 0.1
  batch_tokens: 1200
space:
  architecture: [transformer]
verdict_sets: [test, test_2017_flickr, test_2017_mscoco, test_2018_flickr]
settle: {margin: 1}
baselines:
  eole:
    test: eole/test.output
    test_2017_flickr: eole/test_2017_flickr.output
    test_2017_mscoco: eole/test_2017_mscoco.output
    test_2018_flickr: eole/test_2018_flickr.output
