"""An estimate, made on a CPU, of the GPU memory that training takes under the paper preset.

    python benchmarks/gpu_memory.py

A weight takes 20 bytes: itself, its gradient, Adam's two moments, and the best epoch's copy. To
that it adds what autograd keeps for a small batch of random text, scaled to the preset's batch. It
leaves out CUDA's own context and the kernels' workspace.
"""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from vda.models import dialog, pretrained, vqa
from vda.nn import DialogBatch, QuestionBatch, Regions, Text

from paper import SIZES, offered_to

QUESTIONS, DIALOGS = 16, 1
CANDIDATES = 10 * (1 + (offered_to("vda", "dialog")["negatives"] or 99))  # of a dialog


def text(*shape: int) -> Text:
    """The last size is the length. A pretrained encoder has two more pieces."""
    pieces = torch.randint(2, 12_000, (*shape[:-1], shape[-1] + 2))
    return Text(pieces[..., 2:], pieces)


def regions(pictures: int) -> Regions:
    features, boxes = torch.rand(pictures, 36, 2048).half(), torch.rand(pictures, 36, 4).half()
    return Regions(features, boxes, torch.ones(pictures, 36, dtype=torch.bool))


def batch(task: str) -> Any:
    """Questions of 14 words, turns of 24, and candidates of 4 that are all distinct."""
    if task == "vqa":
        rows = torch.arange(QUESTIONS)
        return QuestionBatch(
            text(QUESTIONS, 14), regions(QUESTIONS), rows, rows, torch.rand(QUESTIONS, 3129)
        )
    question, zeros = text(DIALOGS, 10, 14), torch.zeros(DIALOGS, 10, dtype=torch.long)
    history = text(DIALOGS, 10, 2, 12).joined()
    options = torch.arange(CANDIDATES).view(1, 10, -1)
    said = question, history, question, question
    return DialogBatch(*said, regions(DIALOGS), text(CANDIDATES, 4), options, zeros, zeros[:, 0])


def kept_bytes(model: Any, examples: Any) -> int:
    weights, kept = {w.untyped_storage().data_ptr() for w in model.parameters()}, {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model.train().objective(examples, 0.5)
    return sum(size for place, size in kept.items() if place not in weights)


def main() -> None:
    for task, family, names, measured in (
        ("vqa", vqa, ["updn", "vda"], QUESTIONS),
        ("dialog", dialog, ["lf", "rva", "mca-i-h", "mvan", "vda"], DIALOGS),
    ):
        for name in names:
            offered = offered_to(name, task) | SIZES
            model = family.find(name, Path("models")).build(offered)
            weights = 20 * sum(w.numel() for w in model.parameters())
            scale = offered["batch_size"] / measured
            with patch.object(pretrained, "KEPT_AT_MOST", pretrained.KEPT_AT_MOST / scale):
                kept = kept_bytes(model, batch(task)) * scale
            print(
                f"{task:<8}{name:<9}{weights / 1e9:5.1f} GB of weights + {kept / 1e9:4.1f} GB kept"
            )


if __name__ == "__main__":
    main()
