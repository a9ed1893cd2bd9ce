"""`vda index`: the list of pictures.

A stage of its own, so that changing a question or a dialog does not extract the regions again.
"""

from pathlib import Path

from vda.files import save_json
from vda.formats.pictures import list_pictures
from vda.stages.plan import Plan
from vda.stages.runner import Work


def run(work: Work) -> None:
    save_json(work.out / "keys.json", picture_keys(work.plan))


def picture_keys(plan: Plan) -> list[str] | None:
    """Those of the imported stores, or else the files. None for data with no pictures."""
    if plan.imported_stores:
        from vda.regions.store import RegionStore  # late, since it loads torch

        return RegionStore(plan.imported_stores).keys
    data = plan.settings.data
    return list_pictures(Path(data.root), data.images) if data.images else None
