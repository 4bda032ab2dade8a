"""One config and one seed in, one record out."""
