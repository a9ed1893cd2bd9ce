"""A BERT with random weights, for work that has to do without a network."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer
from transformers.utils import logging

BASE: dict[str, int] = {}  # the configuration's defaults are the sizes of BERT-base
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY |= {"intermediate_size": 32, "vocab_size": 8192}
SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


def save_random_bert(folder: Path, words: Iterable[str], sizes: Mapping[str, int]) -> str:
    """Returns its name, for `text_encoder`. Each of `words` is one piece."""
    logging.disable_progress_bar()
    torch.manual_seed(0)
    BertModel(BertConfig(**sizes)).save_pretrained(folder)
    vocabulary = {word: n for n, word in enumerate(dict.fromkeys([*SPECIAL, *words]))}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)
