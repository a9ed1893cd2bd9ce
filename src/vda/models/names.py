"""What a name in the sweep stands for. This loads no torch."""

import re

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
# The positive controls of the claims, each with the model whose settings it shares.
CONTROLS = {
    "control-prior": "vda-noreg",
    "control-labels": "vda-noreg",
    "control-gate": "vda-soft",
    "control-start": "vda",
}


def vlm_base(name: str) -> str | None:
    """The name without -tuned or -gated, such as vlm or vlm-big. None for other models."""
    found = re.fullmatch(r"(vlm(?:-[\w-]+?)??)(?:-tuned|-gated)?", name)
    return found[1] if found else None
