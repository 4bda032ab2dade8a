"""Corpora into vocabularies, tokens and links, each made once and cached in the store."""
