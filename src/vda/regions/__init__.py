"""Region features: one file per extractor, and the store that they fill."""
