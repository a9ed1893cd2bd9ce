"""Variational Disentangled Attention for Regularized Visual Dialog."""
