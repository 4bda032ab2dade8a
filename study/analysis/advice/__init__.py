"""Reasons to doubt a study's answer, and what to run next."""
