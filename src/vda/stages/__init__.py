"""The pipeline: its graph, its receipts, and one thin function per stage."""
