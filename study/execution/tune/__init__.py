"""Trials under Ray Tune: the only code that imports Ray."""
