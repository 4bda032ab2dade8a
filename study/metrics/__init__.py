"""BLEU, chrF and AER, as sentence statistics and their aggregation."""
