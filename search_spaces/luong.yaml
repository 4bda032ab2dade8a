# Luong et al. 2015: their table of results, step by step.
#
# To scale it down, keep the model and shrink its sizes. On a small corpus the paper's optimizer
# and initialization also learn very slowly, so take ours. Delete `epochs: 12` from the dropout
# step below, so that all steps train equally long, and then:
#   study run luong.yaml --set 'data={corpus: multi30k}' --set resources.gpus=0 \
#     --set base.layers=1 --set base.hidden_size=128 --set base.embedding_size=128 \
#     --set base.vocab_size=8000 --set base.epochs=2 --set base.batch_tokens=600 \
#     --set base.optimizer=adam --set base.learning_rate=5e-3 --set base.initialization=xavier \
#     --set base.precision=fp32
# That command has been checked with `study plan`, but not run.
data:
  source: en
  target: de
  train: corpus/train                   # the paper has WMT14
  valid: corpus/valid
  test: corpus/test
  max_length: 50
design: ladder
base:
  attention: none
  encoder: forward
  input_feeding: false
  decoder: luong
  cell: lstm
  layers: 4
  embedding_size: 1000
  hidden_size: 1000
  tie_embeddings: false
  share_embeddings: false
  layer_norm: false
  dropout: 0
  tokenizer: word
  vocab_size: 100000                    # joint; the paper has 50,000 for each language
  initialization: luong
  optimizer: sgd
  learning_rate: 1
  halve_after: 5
  halve_every: 1
  epochs: 10
  clip_norm: 5
  batch_tokens: 3200                    # about the paper's 128 sentences
  label_smoothing: 0
  beam_size: 12
  precision: bf16
steps:
  - {name: reversed source, encoder: reversed}
  - {name: dropout, dropout: 0.2, epochs: 12, halve_after: 8}
  - {name: global attention, attention: global, score: location}
  - {name: input feeding, input_feeding: true}
  - {name: local-p, attention: local_p, score: general, window: 10, position_warmup: 0}
  - {name: unknown-word replacement, replace_unknown: true}
resources: {gpus: 1}
