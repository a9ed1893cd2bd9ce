"""What each model name in the sweep means. This module does not import torch."""

import re
from typing import Literal

Tiles = bool | Literal["auto"]  # True uses the processor's default, and False one tile
DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
# The positive controls of the claims, each with the model whose settings it shares.
CONTROLS = {
    "control-prior": "vda-noreg",
    "control-labels": "vda-noreg",
    "control-gate": "vda-soft",
    "control-start": "vda",
}
# The models of claim (d), which are scored at each level of noise. The baseline chooses the level.
UNDER_NOISE = NOISE_MODEL, NOISE_BASELINE = "vda", "vda-soft"
BLIND = {"vqa": "question-only", "dialog": "lf-blind"}  # the trained baselines that see no image
RULES = PRIOR, RAREST = "prior", "rarest-answer"  # the rows that need no model


def is_served(name: str) -> bool:
    """Whether a model is named as NAME@http://HOST/v1."""
    return bool(re.search(r"(?i)(^|@)https?://", name))


def function_file(name: str) -> str | None:
    """The file of a model that is named as FILE.py:FUNCTION."""
    found = re.fullmatch(r"(.+\.py):[^:/]*", name)
    return found[1] if found and not is_served(name) else None
