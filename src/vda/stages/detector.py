"""Train a Faster R-CNN object detector on the generated scenes."""

from pathlib import Path

from vda.datasets.coco import read_boxes
from vda.extractors.small_detector import recall, save_detector, train_detector
from vda.files import save_json
from vda.ops.devices import prepare
from vda.progress import say
from vda.settings.schema import Detector, Runtime

RECALL_IMAGES = 300


def run(out: Path, root: Path, detector: Detector, runtime: Runtime) -> None:
    device = prepare(runtime.device, runtime.threads, detector.seed)
    train, val = (
        read_boxes(root / f"annotations/instances_{split}.json", root / "images" / split)
        for split in ("train2014", "val2014")
    )
    model = train_detector(train, detector.steps, device)
    found = recall(model, val[:RECALL_IMAGES])
    say(f"the detector finds {found:.1f}% of the objects in validation images")
    save_detector(model, out)
    save_json(out / "scores.json", {"recall": found})
