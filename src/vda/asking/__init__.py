"""Asking any model in text: requests, replies, and a cache of the replies."""
