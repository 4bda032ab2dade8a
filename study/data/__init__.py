"""Corpora, word links and vocabularies."""
