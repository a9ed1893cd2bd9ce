"""A Faster R-CNN small enough to train on the generated scenes in a minute on one core."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign, box_iou
from torchvision.transforms.functional import to_tensor

from vda.datasets.coco import Labelled
from vda.datasets.pictures import open_picture
from vda.errors import VdaError
from vda.extractors.extractor import native_roi_align
from vda.files import write_bytes
from vda.progress import track

WEIGHTS_FILE = "detector.safetensors"
SIDE, CHANNELS, POOLED_SIDE, WIDTH = 64, 48, 3, 128
BATCH_SIZE, LEARNING_RATE = 8, 4e-3


class Backbone(nn.Sequential):
    out_channels = CHANNELS

    def __init__(self) -> None:
        super().__init__(
            Conv2dNormActivation(3, 16, stride=2),
            Conv2dNormActivation(16, 32, stride=2),
            Conv2dNormActivation(32, CHANNELS, stride=2),
            Conv2dNormActivation(CHANNELS, CHANNELS),
        )


def small_detector(classes: int) -> FasterRCNN:
    """An untrained detector. `classes` includes the background."""
    return FasterRCNN(
        Backbone(),
        min_size=SIDE,
        max_size=SIDE,
        rpn_anchor_generator=AnchorGenerator(((SIDE // 5, SIDE // 3),), ((1.0,),)),
        rpn_batch_size_per_image=64,
        rpn_post_nms_top_n_train=24,
        rpn_post_nms_top_n_test=16,
        rpn_nms_thresh=0.5,
        box_roi_pool=MultiScaleRoIAlign(["0"], POOLED_SIDE, sampling_ratio=1),
        box_head=TwoMLPHead(CHANNELS * POOLED_SIDE**2, WIDTH),
        box_predictor=FastRCNNPredictor(WIDTH, classes),
        box_batch_size_per_image=16,
        box_positive_fraction=0.6,
    )


def train_detector(examples: Sequence[Labelled], steps: int, device: torch.device) -> FasterRCNN:
    model = small_detector(1 + max(max(e.classes, default=0) for e in examples)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=steps)
    for step in track(range(steps), "train the detector", steps):
        batch = [examples[n] for n in torch.randint(len(examples), (BATCH_SIZE,)).tolist()]
        images = [to_tensor(open_picture(e.path)).to(device) for e in batch]
        targets = [
            {
                "boxes": torch.tensor(e.boxes, dtype=torch.float32, device=device),
                "labels": torch.tensor(e.classes, device=device),
            }
            for e in batch
        ]
        losses = model(images, targets)
        if broken := [name for name, loss in losses.items() if not loss.isfinite()]:
            raise VdaError(f"The detector's {broken[0]} is not finite at step {step + 1}.")
        optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step()
        schedule.step()
    return model.eval()


@torch.inference_mode()
@native_roi_align()
def recall(model: FasterRCNN, examples: Sequence[Labelled]) -> float:
    """The percentage of objects found with their class, a score of 0.5 and an IoU of 0.5."""
    device = next(model.parameters()).device
    found = []
    for example in examples:
        [out] = model([to_tensor(open_picture(example.path)).to(device)])
        overlaps = box_iou(torch.tensor(example.boxes, device=device), out["boxes"]) >= 0.5
        agrees = torch.tensor(example.classes, device=device)[:, None] == out["labels"]
        found += (overlaps & agrees & (out["scores"] >= 0.5)).any(dim=1).tolist()
    return 100 * sum(found) / len(found)


def save_detector(model: FasterRCNN, folder: Path) -> None:
    write_bytes(folder / WEIGHTS_FILE, save(model.state_dict()))


def load_detector(folder: Path) -> FasterRCNN:
    weights = load_file(folder / WEIGHTS_FILE)
    model = small_detector(len(weights["roi_heads.box_predictor.cls_score.bias"]))
    model.load_state_dict(weights)
    return model
