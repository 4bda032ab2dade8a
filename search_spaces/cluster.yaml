# A search at full scale, for a GPU cluster and a corpus of your own.
#   study run cluster.yaml --address auto --store s3://BUCKET/runs
data:
  source: en
  target: de
  train: corpus/train                   # corpus/train.en and corpus/train.de, gzipped or not
  valid: corpus/valid
  test: corpus/test
design: search
base:
  precision: bf16
space:
  attention: [global, local_m, local_p]
  score: [dot, general, concat, cosine]
  window: {low: 2, high: 20}
  encoder: [reversed, bidirectional]
  decoder: [luong, bahdanau]
  dropout: {low: 0.05, high: 0.3}
  learning_rate: {low: 3e-4, high: 3e-3, log: true}
budget: {configs: 120, trial_hours: 1500}
seeds: [1, 2, 3, 4]
resources:
  gpus: auto                            # a probe finds how many trials should share a card
  cpus: 2
  require_gpu: true                     # stop if torch cannot use one, and don't train on the CPU
