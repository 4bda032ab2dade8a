# Reference study: attention against word links made by people, on the Canadian Hansards.
# The repository's reports/reference/hansards-alignment/ says where the data is from.
data:
  source: fr
  target: en
  train: hansards/train
  valid: hansards/val
  test: hansards/test
  limit: 2500
  alignments: {text: hansards/gold, links: hansards/gold.links, symmetrize: true}
design: ablation
space:
  attention: [local_m, local_p]
  decoder: [bahdanau]
verdict_metric: aer_symmetric
settle: {margin: 0.02, max_seeds: 5}
