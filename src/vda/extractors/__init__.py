"""Region features: one file for each extractor, and the store that they fill."""
