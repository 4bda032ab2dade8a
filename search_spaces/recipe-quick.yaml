# The quickest way to a usable model: for a first look at a corpus, or for a wide sweep.
data: {corpus: multi30k, source: de, target: en}
base: {input_feeding: false, optimizer: muon, learning_rate: 0.01, dropout: 0, epochs: 1}
seeds: [1]
