"""Finding a model's blueprint by name.

A job's code hash does not follow this import, which leads to every model. It covers only the model
that the job uses.
"""

from pathlib import Path

from vda.models import dialog, text, vqa
from vda.models.blueprint import Blueprint


def find(task: str, name: str, own: Path) -> Blueprint:
    """The blueprint of a built-in model, or of the user's NAME.py in the folder `own`."""
    match task:
        case "vqa":
            return vqa.find(name, own)
        case "dialog":
            return dialog.find(name, own)
    return text.BLUEPRINT
