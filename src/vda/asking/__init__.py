"""Asking any model in text: requests, replies, and the store that keeps the replies."""
