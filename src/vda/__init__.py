"""Variational Disentangled Attention for Regularized Visual Dialog."""

from os import PathLike
from typing import TYPE_CHECKING

from vda.errors import InputError

if TYPE_CHECKING:
    from vda.inference.answerer import Answerer


__all__ = ["InputError", "load"]


def load(
    folder: str | PathLike[str],
    *,
    device: str = "auto",
    code: str | PathLike[str] = "models",
    task: str = "dialog",
) -> "Answerer":
    """A trained VQA or dialog model, from data/models or from `vda export`; or a pretrained one.

    `device` is "auto", "cpu", "cuda" or "mps". For a model of your own, `code` is the folder with
    its NAME.py. No code is ever run from the model's folder. `task` is for a pretrained model.
    """
    from pathlib import Path

    from vda.inference.loading import open_answerer  # late, since it loads torch

    return open_answerer(Path(folder), device, Path(code), task)
