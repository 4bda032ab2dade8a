"""Sentences from each file format."""
