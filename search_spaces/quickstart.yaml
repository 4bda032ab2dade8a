# All four axes on a small synthetic corpus, in about four minutes on two cores.
data: {corpus: toy}
design: ablation            # the base, and each value in `space` changed alone
base:
  attention: local_m
  score: dot
  window: 4
  encoder: bidirectional
  embedding_size: 32
  hidden_size: 64
  optimizer: muon           # these four are from recipe-rnn.yaml
  weight_decay: 0.07
  layer_norm: true
  share_embeddings: true
  learning_rate: 1e-2
  epochs: 2.5
space:
  attention: [none, global, local_p]
  score: [location]
  window: [1, 8]
  encoder: [forward]
seeds: [1, 2, 3]
