# How should a model be adapted to your domain? From nothing, or from a parent, partly frozen.
# The parent is a folder that `study export NAME parent` wrote.
data:
  source: fr
  target: en
  train: domain/train                   # put in your own files
  valid: domain/valid
  test: domain/test
  tests:
    general: general/test               # of the parent's domain, to show what is forgotten
space:
  start_from: [none, parent]            # none has the parent's shape and vocabulary too
  freeze: [none, embeddings, encoder]   # only with a parent
settle: {margin: 1}
