"""What a name in the sweep says about a pretrained model. This loads no torch."""

import re

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def vlm_base(name: str) -> str | None:
    """The name without -tuned or -gated, such as vlm or vlm-big. None for other models."""
    found = re.fullmatch(r"(vlm(?:-[\w-]+?)??)(?:-tuned|-gated)?", name)
    return found[1] if found else None
