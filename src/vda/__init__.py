"""Variational Disentangled Attention for Regularized Visual Dialog."""

from os import PathLike, fspath
from typing import TYPE_CHECKING, Literal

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
    tiles: bool | Literal["auto"] | None = None,
    check_history: bool = False,
) -> "Answerer":
    """Load a model: a folder, a Hugging Face name, NAME@http://HOST:PORT/v1 or FILE.py:FUNCTION.

    `device` is "auto", "cpu", "cuda" or "mps". For a model of your own, `code` is the folder with
    its NAME.py. No code is ever run from the model's folder. `task` applies to a model that vda did
    not train. `tiles` and `check_history` apply to a Hugging Face model.
    """
    from pathlib import Path

    from vda.inference.loading import ChatOptions, open_answerer  # imported here: it loads torch

    options = ChatOptions(tiles=tiles, check_history=check_history)
    answerer = open_answerer(fspath(folder), device, Path(code), task, options)
    answerer.model.load()
    return answerer
