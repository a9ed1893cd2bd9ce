"""From a model's name to its blueprint.

A job's code does not follow this import, which leads to every model. Its recipe holds the code of
the one model that it is about.
"""

from pathlib import Path

from vda.models import dialog, text, vqa
from vda.models.blueprint import Blueprint


def find(task: str, name: str, own: Path) -> Blueprint:
    """One of ours, or the user's NAME.py in the folder `own`."""
    match task:
        case "vqa":
            return vqa.find(name, own)
        case "dialog":
            return dialog.find(name, own)
    return text.BLUEPRINT
