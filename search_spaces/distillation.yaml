# Can a small model learn from a large one? On its output, on the references, or on both.
# The teacher is a folder that `study export NAME teacher` wrote. For back-translation, give text
# in the target language as `target`, and an export of the opposite direction.
data:
  source: fr
  target: en
  train: domain/train                   # put in your own files
  valid: domain/valid
  test: domain/test
  corpora:
    distilled: {source: domain/train, translate_with: teacher}
base:
  embedding_size: 64
  hidden_size: 64
space:
  train_on: [train, distilled, train + distilled]
settle: {margin: 1}
