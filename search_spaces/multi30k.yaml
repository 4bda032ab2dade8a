# Reference study: the four axes on Multi30k, German to English, downloaded on first use.
data: {corpus: multi30k, source: de, target: en}
design: ablation
base: {attention: local_m, window: 5}   # local, so that the window can vary
space:
  attention: [none, global, local_p, hard]
  score: [concat]
  window: [1]
  encoder: [reversed]
  decoder: [bahdanau]
  self_attention: [scaled_dot]
