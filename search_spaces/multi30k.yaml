# The four axes on real data: Multi30k, German to English, downloaded on first use.
data: {corpus: multi30k, source: de, target: en}
design: ablation
base: {attention: local_m, window: 5}
space:
  attention: [none, global, local_p]
  score: [concat]
  window: [1]
  encoder: [forward, reversed]
