"""Building the requests for the rounds of a dialog that was read from a file."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from vda.asking.requests import Asked, Responder, Shown
from vda.datasets.pictures import UnreadableError, open_picture, require_readable
from vda.datasets.visdial import Dialog, Round
from vda.progress import track


def open_images(root: Path, keys: Iterable[str]) -> dict[str, Shown]:
    """Open the images. If some cannot be read, one error names them all."""
    paths = {key: root / key for key in keys}
    try:
        named = track(paths.items(), "read the images", len(paths))
        return {key: Shown.of(partial(open_picture, path)) for key, path in named}
    except UnreadableError:
        require_readable(paths.values())
        raise


def asked_in(
    dialog: Dialog, history: Sequence[Round], turn: Round, task: str, model: Responder
) -> Asked:
    """One round as text. `history` and `turn` may differ from the dialog's own rounds."""
    system = dialog.rounds[0].row.system if model.reads_options else ""

    def text(one: Round) -> str:
        if not (model.reads_options and one.row.is_posed):
            return one.question
        own_system = "" if one.row.system == system else one.row.system
        return one.row._replace(question=one.question, system=own_system).posed

    turns = [(text(one), one.answer) for one in history]
    return Asked(text(turn), dialog.caption, turns, system, task)
