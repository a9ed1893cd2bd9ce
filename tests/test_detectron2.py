"""The real detectron2, in its own environment, on real photos. Its weights are random."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vda.extractors.store import RegionStore

from helpers import assert_refused, edit_params, sh

C4, FPN = (f"COCO-Detection/faster_rcnn_R_50_{kind}_3x" for kind in ("C4", "FPN"))
SHARD = "data/regions/0"


@pytest.fixture
def project(real_data, detectron2, vda, tmp_path, monkeypatch):
    """Three photos, one of them no longer square."""
    (root := tmp_path / "root/vqa").mkdir(parents=True)
    for number, photo in enumerate(sorted(real_data.glob("coco-mini/**/*.jpg"))[:3]):
        shutil.copy(photo, root / f"{number}.jpg")
    Image.open(root / "1.jpg").crop((0, 0, 256, 150)).save(root / "1.jpg")
    (root / "train.csv").write_text("image,question,answer\n0.jpg,a,b\n1.jpg,a,b\n2.jpg,a,b\n")
    vda("init", tmp_path / "p", "--preset", "paper", "--data", root.parent)
    monkeypatch.chdir(tmp_path / "p")
    regions = {"config": "config.yaml", "weights": "weights.pkl", "short_side": 96}
    regions |= {"python": str(detectron2.python)}
    changes = {"stages.shards": [0], "model.text_encoder": None, "runtime.threads": 1}
    changes |= {"sweep.vqa_models": []}
    edit_params(Path(), changes | {f"regions.{key}": value for key, value in regions.items()})
    return Path()


@pytest.mark.parametrize(
    ("model", "runner", "least", "most"),
    [
        (C4, ("snakemake", "--cores", 1, f"{SHARD}/receipt.json"), 36, 36),
        (FPN, ("dvc", "repro", "extract@0"), 10, 100),
    ],
    ids=["C4", "FPN"],
)
def test_regions_are_those_of_its_own_inference(project, detectron2, model, runner, least, most):
    detectron2.run(project, "narrow", model)
    edit_params(project, {"regions.least": least, "regions.most": most})
    sh(project, *runner)
    store = RegionStore([project / SHARD / "regions.h5"])
    detectron2.run(project, "infer", *(f"../root/{key}" for key in store.keys))
    regions = store.read(np.arange(3))
    assert store.extractor.startswith("detectron2:")
    for row, mask in enumerate(regions.mask):
        own = np.load(f"{row}.npz")
        kept = np.clip((own["best"] >= 0.2).sum(), least, most)
        assert mask.sum() == kept
        assert own["features"].std(axis=0).max() > 0.05
        for name in ("features", "boxes"):
            ours = getattr(regions, name)[row, mask]
            np.testing.assert_allclose(ours, own[name][:kept], rtol=2e-3, atol=1e-3)


def test_what_cannot_be_used_is_refused_with_one_message(project, detectron2, vda):
    detectron2.run(project, "narrow", FPN)
    (project / "runs.yaml").write_text('VERSION: !!python/object/apply:os.mkdir ["ran"]')
    vda("index")
    before = (project / "params.yaml").read_text()
    for changes, text in (
        ({"regions.python": "absent/python"}, "micromamba create"),
        ({"regions.config": "runs.yaml"}, "not a plain config"),
        ({"regions.config": C4}, "weights.pkl lacks backbone.stem"),
    ):
        edit_params(project, changes)
        assert_refused(vda("extract", 0), text)
        (project / "params.yaml").write_text(before)
    assert not (project / "ran").exists()
    for name in ("0.jpg", "2.jpg"):
        (project / "../root/vqa" / name).write_text("")
    assert_refused(vda("extract", 0), "2.jpg cannot be read")
