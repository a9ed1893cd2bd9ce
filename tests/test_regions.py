import shutil
from urllib.error import URLError

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.ops import nms
from torchvision.transforms.functional import to_tensor

from vda.datasets.pictures import open_picture
from vda.errors import InputError
from vda.extractors.extractor import Selection
from vda.extractors.faster_rcnn import FasterRcnnExtractor, bottom_up_confidence, coco_detector
from vda.extractors.small_detector import small_detector
from vda.extractors.store import RegionStore, write_shard

CPU = torch.device("cpu")


def shard(path, counts, extractor="one"):
    found = [(torch.full((n, 3), float(n)), torch.full((n, 4), 0.5)) for n in counts]
    write_shard(path, [f"é{n}" for n in counts], found, most=4, width=3, extractor=extractor)
    return path


def test_the_store_reads_across_shards_in_any_order(tmp_path):
    paths = [shard(tmp_path / f"{n}.h5", counts) for n, counts in enumerate([[2, 0], [], [4, 1]])]
    store = RegionStore(paths)
    regions = store.read(store.rows(["é4", "é2", "é0", "é1", "é2"]))
    assert regions.features[..., 0].sum(dim=1).tolist() == [16, 4, 0, 1, 4]
    assert regions.mask.sum(dim=1).tolist() == [4, 2, 1, 1, 2]
    with pytest.raises(InputError, match="lack 'other'"):
        store.rows(["other"])


def test_the_store_refuses_two_extractors_and_a_later_version(tmp_path):
    first = shard(tmp_path / "a.h5", [1])
    with pytest.raises(InputError, match="another extractor"):
        RegionStore([first, shard(tmp_path / "b.h5", [2], extractor="two")])
    with h5py.File(first, "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(InputError, match="version 2"):
        RegionStore([first])


def test_a_failed_extraction_leaves_no_shard(tmp_path):
    unreadable = (open_picture(tmp_path / name) for name in ["absent.jpg"])
    with pytest.raises(InputError, match=r"absent\.jpg"):
        write_shard(tmp_path / "a.h5", ["a"], unreadable, most=1, width=1, extractor="one")
    assert not list(tmp_path.iterdir())


def test_the_bottom_up_rule_equals_nms_class_by_class():
    torch.manual_seed(0)
    corners, scores = torch.rand(40, 2) * 10, torch.rand(40, 3)
    boxes, expected = torch.cat([corners, corners + 8], dim=1), torch.zeros(40)
    for column in scores.T:
        alive = nms(boxes, column, 0.3)
        expected[alive] = torch.maximum(expected[alive], column[alive])
    assert 0 < expected.count_nonzero() < 40
    assert_close(bottom_up_confidence(boxes, scores), expected)


@pytest.mark.parametrize(("threshold", "kept"), [(1, [1, 3]), (0.5, [1, 3, 0]), (0, [1, 3, 0, 2])])
def test_selection_keeps_the_confident_within_its_bounds(threshold, kept):
    assert Selection(2, 4, threshold)(torch.tensor([0.6, 0.9, 0.2, 0.7, 0.1])).tolist() == kept


@pytest.mark.parametrize("network", ["scenes", "coco"])
def test_faster_rcnn_regions_are_what_its_own_inference_computes(scenes, network):
    torch.manual_seed(0)
    if network == "scenes":
        model = small_detector(classes=5)
    else:  # COCO's architecture, with random weights
        model = fasterrcnn_resnet50_fpn(
            weights_backbone=None, min_size=64, rpn_post_nms_top_n_test=20
        )
    picture = open_picture(next(scenes.rglob("*.png"))).resize((80, 64))
    extractor = FasterRcnnExtractor(model, Selection(3, 3, 0), CPU)
    [found] = extractor([picture])
    seen = []
    model.roi_heads.box_head.register_forward_hook(lambda _, __, out: seen.append(out))
    with torch.inference_mode():
        model([to_tensor(picture)])
    assert found.features.shape == (3, extractor.width)
    assert (found.features[:, None] == seen[0]).all(dim=-1).any(dim=-1).all()
    assert ((found.boxes >= 0) & (found.boxes <= 1)).all()


def test_unreachable_coco_weights_say_where_to_put_them(monkeypatch, tmp_path):
    def offline(*_, **__):
        raise URLError("offline")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("torch.hub.download_url_to_file", offline)
    with pytest.raises(InputError, match=r"Put fasterrcnn_resnet50_fpn_coco-258fb6c6\.pth in"):
        coco_detector(64)


def test_detr_regions_do_not_depend_on_the_other_pictures_of_a_batch(small_detr):
    from vda.extractors.detr import DetrExtractor, pretrained_detr

    model = pretrained_detr(str(small_detr))
    random = np.random.default_rng(0)
    pictures = [Image.fromarray(random.integers(0, 255, (40, w, 3), "uint8")) for w in (40, 90, 40)]
    extractor = DetrExtractor(model, Selection(4, 4, 0), 64, CPU, torch.float32)
    together = extractor(pictures)
    assert_close(together, [extractor([picture])[0] for picture in pictures], atol=1e-4, rtol=1e-4)
    assert together[0].features.shape == (4, 16)
    assert not torch.equal(together[0].features, together[2].features)
    halved = DetrExtractor(model, Selection(4, 4, 0), 64, CPU, torch.bfloat16)(pictures)
    assert halved[0].features.isfinite().all()


def test_the_grid_refuses_a_detector_whose_queries_would_pass_for_patches(small_detr, tmp_path):
    from transformers import DetrImageProcessor

    from vda.extractors.grid import pretrained_tower

    DetrImageProcessor().save_pretrained(shutil.copytree(small_detr, tmp_path / "detr"))
    with pytest.raises(InputError, match=r"Set regions\.extractor to detr"):
        pretrained_tower(str(tmp_path / "detr"))
