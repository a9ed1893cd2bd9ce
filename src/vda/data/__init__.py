"""Text as integer arrays: tokenizer, splits, candidates, noise and batches."""
