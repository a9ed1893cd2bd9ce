"""`vda index`: the list of pictures.

A stage of its own, so that changing a question or a dialog does not extract the regions again.
"""

from pathlib import Path

from vda.files import save_json
from vda.formats.pictures import list_pictures
from vda.stages.runner import Work


def run(work: Work) -> None:
    data = work.settings.data
    save_json(work.out / "keys.json", list_pictures(Path(data.root), data.images))
