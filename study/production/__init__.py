"""Exported models: writing them, and using them without Ray or a store."""
