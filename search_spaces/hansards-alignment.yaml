# Reference study: four attentions against word links made by people, on the Canadian Hansards.
# The repository's reports/reference/hansards-alignment/ says where the data is from.
data:
  source: fr
  target: en
  train: hansards/train
  valid: hansards/val
  test: hansards/test
  alignments: hansards/gold             # gold.fr, gold.en and gold.links
design: ladder                          # since Bahdanau's model is several changes at once
base: {epochs: 1, beam_size: 1}         # the beam plays no part in alignment
steps:
  - {name: global}
  - {name: local-m, attention: local_m}
  - {name: local-p, attention: local_p, position_warmup: 0}
  - {name: Bahdanau, attention: global, decoder: bahdanau, score: concat, cell: gru}
