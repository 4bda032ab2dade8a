# Bahdanau et al. 2015: RNNsearch, against its baseline without attention, RNNencdec.
#
# To scale it down, keep the model and shrink its sizes. On a small corpus the paper's optimizer
# and initialization also learn very slowly, so take ours:
#   study run bahdanau.yaml --set 'data={corpus: multi30k}' --set resources.gpus=0 \
#     --set base.layers=1 --set base.hidden_size=128 --set base.embedding_size=128 \
#     --set base.vocab_size=8000 --set base.epochs=2 --set base.batch_tokens=600 \
#     --set base.optimizer=adam --set base.learning_rate=5e-3 --set base.initialization=xavier \
#     --set base.precision=fp32 --set base.maxout_size=128
# That command has been checked with `study plan`, but not run.
data:
  source: en
  target: fr
  train: corpus/train                   # the paper has WMT14
  valid: corpus/valid
  test: corpus/test
  max_length: 50
design: ladder
base:
  decoder: bahdanau
  attention: none
  score: concat
  encoder: forward
  cell: gru
  layers: 1
  embedding_size: 620
  hidden_size: 1000                     # for both directions; the paper has 1,000 in each
  maxout_size: 500
  tie_embeddings: false
  share_embeddings: false
  layer_norm: false
  dropout: 0
  tokenizer: word
  vocab_size: 60000                     # joint; the paper has 30,000 for each language
  initialization: bahdanau
  optimizer: adadelta
  learning_rate: 1
  clip_norm: 1
  epochs: 5
  batch_tokens: 2000                    # about the paper's 80 sentences
  label_smoothing: 0
  beam_size: 12
  precision: bf16
steps:
  - {name: RNNencdec}
  - {name: RNNsearch, attention: global, encoder: bidirectional}
resources: {gpus: 1}
