"""detectron2 on the scenes, and the paper preset through every stage."""

import json
import re

import pytest
import torch
from torchvision.ops import box_iou

from vda.datasets.coco import read_boxes
from vda.datasets.dataset import read_dataset
from vda.datasets.discovery import discover
from vda.datasets.pictures import list_pictures
from vda.extractors.store import RegionStore

from helpers import TABLES, edit_params, rows, sh

pytestmark = pytest.mark.long


def test_detectron2_finds_the_objects_of_the_scenes(detectron2, tmp_path):
    sh(tmp_path, "vda", "init", ".", "--preset", "tiny")
    regions = {"extractor": "detectron2", "config": "config.yaml", "weights": "weights.pth"}
    regions |= {"python": str(detectron2.python), "short_side": 64}
    changes = {"scenes.train_images": 1000, "scenes.val_images": 200, "stages.shards": [0]}
    changes |= {"stages.detector": []}
    edit_params(tmp_path, changes | {f"regions.{key}": value for key, value in regions.items()})
    sh(tmp_path, "vda", "generate")
    root = tmp_path / "data/scenes"
    recall = float(re.search(r"recall (\S+)", detectron2.run(tmp_path, "train", root, 800))[1])

    sh(tmp_path, "snakemake", "--cores", 1, "data/regions/0/receipt.json")
    store, covered = RegionStore([tmp_path / "data/regions/0/regions.h5"]), []
    for picture in read_boxes(root / "annotations/instances_val2014.json", root / "images/val2014"):
        regions = store.read(store.rows([picture.path.relative_to(root).as_posix()]))
        overlaps = box_iou(torch.tensor(picture.boxes), 64 * regions.boxes[regions.mask].float())
        covered += (overlaps >= 0.5).any(dim=1).tolist()
    stored = 100 * sum(covered) / len(covered)
    print(f"found by detectron2: {recall:.1f}%; covered by a stored region: {stored:.1f}%")
    assert min(recall, stored) >= 90


def test_the_paper_preset_runs_through_every_stage(detectron2, real_data, tmp_path):
    """Six real photos with their dialogs, two steps a model, and random detector weights."""
    source, root, project = real_data / "coco-mini", tmp_path / "root", tmp_path / "p"
    data = read_dataset(source, discover(source), list_pictures(source, ["."]))
    pictures = data.pictures["dialogs", "train"][:6]
    lines = [
        json.dumps({"image": f"{n}.jpg", "dialog": str(n), "caption": dialog.caption} | said)
        for n, dialog in enumerate(data.dialogs["train"].dialogs[:6])
        for said in ({"question": r.question, "answer": r.answer} for r in dialog.rounds[:4])
    ]
    singles = [re.sub(r'"dialog": "\d+", ', "", line) for line in lines]
    for folder, some in ("vqa", singles), ("visdial", lines):
        (root / folder).mkdir(parents=True)
        (root / folder / "train.jsonl").write_text("\n".join(some))
    for number, key in enumerate(pictures):
        (root / f"{number}.jpg").write_bytes((source / key).read_bytes())

    sh(tmp_path, "vda", "init", project, "--preset", "paper", "--data", root)
    name = "COCO-Detection/faster_rcnn_R_101_C4_3x"
    assert f"config: {name}" in (project / "params.yaml").read_text()
    detectron2.run(tmp_path, "stand_in", name, tmp_path / "torch/hub/checkpoints")
    changes = {"regions.python": str(detectron2.python), "runtime.threads": 1}
    edit_params(project, changes | {"pretrain.max_steps": 2, "transfer.max_steps": 2})
    sh(project, "snakemake", "--cores", 2, TORCH_HOME=str(tmp_path / "torch"))
    vqa, clean, noisy = ([row["model"] for row in rows(project, table)] for table in TABLES)
    assert vqa == [
        *("question-only", "updn", "advreg", "vda-noreg", "vda-ssl", "vda-plus"),
        *("vda", "vda", "vda", "rarest-answer", "prior"),
    ]
    trained = ["lf-blind", "lf", "rva", "mca-i-h", "mvan", "vda-soft", "vda", "vda-plus"]
    assert clean == noisy == [*trained, "prior"]
    assert (project / "reports/figures/tsne.png").exists()
    store = RegionStore(project.glob("data/regions/*/regions.h5"))
    assert store.read(store.rows(["0.jpg"])).features.shape == (1, 36, 2048)
