# Reference study: the ladder of Luong et al. 2015 on Multi30k, downloaded on first use.
data:
  corpus: multi30k
  source: de
  target: en
  limit: 2500                           # of 29,000, as in multi30k.yaml
  tests: [test_2017_flickr, test_2017_mscoco, test_2018_flickr]
design: ladder
base:
  attention: none
  encoder: forward
  dropout: 0
  input_feeding: false                  # applies from the step that adds attention
steps:
  - {name: reversed source, encoder: reversed}
  - {name: dropout, dropout: 0.2}
  - {name: global attention, attention: global, score: location}
  - {name: input feeding, input_feeding: true}
  - {name: local-p, attention: local_p, score: general, window: 10}
verdict_sets: [test, test_2017_flickr, test_2017_mscoco, test_2018_flickr]
settle: {margin: 1}
