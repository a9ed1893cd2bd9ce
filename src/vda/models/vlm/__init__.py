"""Models that read chat messages: those of Hugging Face, those on a server, and functions."""
