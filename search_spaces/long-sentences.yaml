# Reference study: global against local attention, on sources of 40 words or more.
# They are made by joining 6,000 pairs of Multi30k. To write the folder `long`, in a clone:
#   python -m benchmarks.scale.join_pairs long search_spaces/multi30k.yaml --set data.limit=6000
data:
  source: de
  target: en
  train: long/train
  valid: long/valid
  test: long/test
  tests:
    test_2017_flickr: long/test_2017_flickr
    test_2017_mscoco: long/test_2017_mscoco
    test_2018_flickr: long/test_2018_flickr
base:
  position_warmup: 0        # these are as in the report. Remove them for a study of your own
  input_feeding: false
  learning_rate: 0.009
  weight_decay: 0.1
  dropout: 0.1
  batch_tokens: 1200
space:
  attention: [global, local_m, local_p]
  window: [5, 20]
verdict_sets: [test, test_2017_flickr, test_2017_mscoco, test_2018_flickr]
settle: {margin: 1, max_seeds: 5}
