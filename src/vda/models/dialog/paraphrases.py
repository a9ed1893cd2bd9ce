"""A ranking loss that gives some credit to the options that say what the true answer says."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from vda.nn.batches import DialogBatch
from vda.nn.dialog_model import dot_products

TEMPERATURE = 0.1


def paraphrase_loss(output: Tensor, candidates: Tensor, batch: DialogBatch, share: float) -> Tensor:
    """The cross-entropy with (1 − share) · y + share · softmax(cos(option, y) / TEMPERATURE).

    The softmax is over the wrong options, and the cosine is that of their frozen sentence vectors.
    output (B, R, D), candidates (distinct, D) -> ().
    """
    assert batch.candidates.prepared is not None, "the batches were made for a recurrent encoder"
    vectors = normalize(batch.candidates.prepared.float(), dim=-1)
    cosine = (vectors[batch.answer] @ vectors.T).gather(-1, batch.options).float()  # (B, R, C)
    true = one_hot(batch.target, cosine.shape[-1])
    alike = (cosine / TEMPERATURE).masked_fill(true.bool(), torch.finfo().min).softmax(dim=-1)
    scores = dot_products(output, candidates, batch)
    return cross_entropy(batch.of_asked(scores), batch.of_asked((1 - share) * true + share * alike))
