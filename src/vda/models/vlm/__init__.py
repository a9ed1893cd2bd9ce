"""Pretrained vision-language models of Hugging Face: as they are, tuned by LoRA, or gated."""
