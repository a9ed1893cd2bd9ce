"""Measuring the size of each loss term's gradient."""

from typing import Any

import torch
from torch import Tensor

from vda.nn.model import Model
from vda.ops.devices import same_draws
from vda.training.precision import mixed_precision


def gradient_sizes(model: Model[Any], batch: Any, progress: float) -> dict[str, float]:
    """The norm of each weighted term's gradient, on those weights that the answer depends on.

    So a term that only moves a head of its own has the size 0. The model is left as it was.
    """
    weights, training = [w for w in model.parameters() if w.requires_grad], model.training

    def gradients(name: str) -> tuple[list[str], tuple[Tensor | None, ...]]:
        with same_draws(model), mixed_precision(model):
            terms = model.train().objective(batch, progress).terms
        loss = terms[name].weight * terms[name].value
        names = [other for other, term in terms.items() if term.weight and term.value.requires_grad]
        return names, torch.autograd.grad(loss, weights, allow_unused=True)

    names, of_the_answer = gradients("answer")
    shared = [n for n, gradient in enumerate(of_the_answer) if gradient is not None]
    sizes = {}
    for name in names:
        found = of_the_answer if name == "answer" else gradients(name)[1]
        parts = (found[n] for n in shared)
        sizes[name] = sum(float(p.float().square().sum()) for p in parts if p is not None) ** 0.5
    model.train(training)
    return {f"gradient/{name}": size for name, size in sizes.items()}
