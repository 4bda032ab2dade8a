# Reference study: whether a reversed source helps from Chinese to English.
data:
  source: zh
  target: en
  train: tatoeba/cmn.txt.gz             # Tatoeba's pairs as one TSV: English, Chinese, credits
design: ladder
base: {attention: none, encoder: forward, dropout: 0, epochs: 4}
steps:
  - {name: reversed source, encoder: reversed}
