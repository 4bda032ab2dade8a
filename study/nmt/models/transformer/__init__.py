"""The Transformer of Vaswani et al. 2017, with each sublayer's input normalized."""
