"""The settings of the paper preset, and the sizes that the official data would add to them.

It reads them without the pipeline's tools, which a machine with a GPU may lack.
"""

from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).parents[1]
SIZES = {"words": 12_000, "answers": 3129, "region_width": 2048, "question_types": 65, "gamma": 0.5}


def offered_to(model: str, task: str) -> dict[str, Any]:
    """As `Settings.offered_to` has them. `task` is vqa, dialog or writing."""
    files = (CHECKOUT / name for name in ("params.yaml", "workflow/presets/paper.yaml"))
    base, preset = (yaml.safe_load(file.read_text("utf-8")) for file in files)
    stage = {"vqa": "pretrain", "dialog": "transfer"}.get(task, task)
    offered = base["model"] | preset["model"] | base[stage] | preset[stage]
    name = model.removesuffix("-gen").removesuffix("-literal")
    return offered | offered.pop("overrides").get(name, {})
