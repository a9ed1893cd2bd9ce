"""The official VQA and VisDial metrics, as pure functions."""
