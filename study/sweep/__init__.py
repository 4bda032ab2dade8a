"""Designs, search and the Ray Tune driver."""
