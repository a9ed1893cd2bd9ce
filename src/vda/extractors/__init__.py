"""Region features: one module for each extractor, and the feature files that they write."""
