# Sutskever et al. 2014: a deep LSTM without attention, and the effect of reversing the source.
#
# To scale it down, keep the model and shrink its sizes. On a small corpus the paper's optimizer
# and initialization also learn very slowly, so take ours:
#   study run sutskever.yaml --set 'data={corpus: multi30k}' --set resources.gpus=0 \
#     --set base.layers=1 --set base.hidden_size=128 --set base.embedding_size=128 \
#     --set base.vocab_size=8000 --set base.epochs=2 --set base.batch_tokens=600 \
#     --set base.optimizer=adam --set base.learning_rate=5e-3 --set base.initialization=xavier \
#     --set base.precision=fp32
data:
  source: en
  target: fr
  train: corpus/train                   # the paper has WMT14
  valid: corpus/valid
  test: corpus/test
design: ablation
base:
  attention: none
  encoder: reversed
  decoder: luong                        # which without attention is the paper's
  cell: lstm
  layers: 4
  embedding_size: 1000
  hidden_size: 1000
  tie_embeddings: false
  share_embeddings: false
  layer_norm: false
  dropout: 0
  tokenizer: word
  vocab_size: 160000                    # joint; the paper has 160,000 source and 80,000 target
  initialization: sutskever
  optimizer: sgd
  learning_rate: 0.7
  halve_after: 5
  halve_every: 0.5
  epochs: 7.5
  clip_norm: 5
  batch_tokens: 3600                    # about the paper's 128 sentences
  label_smoothing: 0
  beam_size: 12
  precision: bf16
space:
  encoder: [forward]
resources: {gpus: 1}
