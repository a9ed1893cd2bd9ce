"""`vda detector`: the scenes' Faster R-CNN."""

from pathlib import Path

from vda.files import save_json
from vda.formats.coco import Labelled, read_boxes
from vda.progress import say
from vda.regions.small_detector import recall, save_detector, train_detector
from vda.stages.runner import Work
from vda.training.devices import prepare

RECALL_PICTURES = 300


def run(work: Work) -> None:
    settings, root = work.settings.detector, Path(work.settings.data.root)
    device = prepare(**work.settings.runtime.machine, seed=settings.seed)

    def labelled(side: str) -> list[Labelled]:
        return read_boxes(root / f"annotations/instances_{side}.json", root / "images" / side)

    model = train_detector(labelled("train2014"), settings.steps, device)
    found = recall(model, labelled("val2014")[:RECALL_PICTURES])
    say(f"the detector finds {found:.1f}% of the objects in validation pictures")
    save_detector(model, work.out)
    save_json(work.out / "scores.json", {"recall": found})
