"""Decoding with any model: beam search, ensembles and forced decoding."""
