"""Regions from a detectron2 Faster R-CNN, C4 or FPN, chosen by the bottom-up rule.

This module runs in the environment of workflow/envs/detectron2.yaml.
"""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from detectron2 import model_zoo
from detectron2.config import CfgNode, get_cfg
from detectron2.data.detection_utils import convert_PIL_to_numpy
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model
from detectron2.modeling.roi_heads import Res5ROIHeads, StandardROIHeads
from PIL.Image import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vda.datasets.pickles import read_pickle
from vda.datasets.records import readable
from vda.errors import InputError
from vda.extractors.extractor import Detections, Selection, by_size, fingerprint, native_roi_align
from vda.extractors.faster_rcnn import bottom_up_confidence

PROPOSALS = 300  # at most, as in the bottom-up model


def read_config(name: str) -> CfgNode:
    """Read a YAML file, or a config of the model zoo. No code in it is run."""
    path = Path(name)
    if not path.is_file():
        path = Path(model_zoo.__file__).with_name("configs") / _zoo_name(name)
    if not path.is_file() or path.suffix == ".py":
        raise InputError(
            f"params.yaml: regions.config is {name!r}, which is not a YAML file, here or in "
            "detectron2's model zoo. Name one such as COCO-Detection/faster_rcnn_R_50_FPN_3x."
        )
    config = get_cfg()
    try:
        config.merge_from_file(str(path), allow_unsafe=False)
    except (yaml.YAMLError, KeyError, ValueError, AssertionError, OSError, TypeError) as error:
        raise InputError(
            f"{path} is not a plain config of this detectron2 ({' '.join(str(error).split()):.200})"
            ". Remove or correct that part."
        ) from None
    rpn = config.MODEL.RPN
    rpn.POST_NMS_TOPK_TEST = min(rpn.POST_NMS_TOPK_TEST, PROPOSALS)
    config.MODEL.DEVICE = "cpu"
    return config


def zoo_weights(name: str) -> Path:
    """The model zoo's file for a config, downloaded once."""
    try:
        url = model_zoo.get_checkpoint_url(_zoo_name(name))
    except RuntimeError:
        raise InputError(
            f"params.yaml: the model zoo has no weights for {name}. Name a file in regions.weights."
        ) from None
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path))
    except OSError as error:
        raise InputError(f"{url} could not be downloaded ({error}). Put it at {path}.") from None
    return path


def load_detector(config: CfgNode, weights: Path) -> nn.Module:
    model = build_model(config)
    heads = getattr(model, "roi_heads", None)
    if not isinstance(heads, Res5ROIHeads | StandardROIHeads) or not model.proposal_generator:
        raise InputError(
            "params.yaml: regions.config names a model without region proposals and a box head. "
            "Name a Faster R-CNN or a Mask R-CNN."
        )
    given, needed = _read_weights(weights), model.state_dict()
    for name, value in model.named_parameters():
        if name not in given or given[name].shape != value.shape:
            raise InputError(
                f"{weights} lacks {name}, of shape {tuple(value.shape)}. Name the weights that "
                "were trained with regions.config."
            )
    model.load_state_dict({k: v for k, v in given.items() if k in needed}, strict=False)
    return model.eval()


class Detectron2Extractor:
    def __init__(
        self,
        model: Any,
        config: CfgNode,
        select: Selection,
        short_side: int,
        device: torch.device,
    ) -> None:
        self.resize = ResizeShortestEdge([short_side] * 2, config.INPUT.MAX_SIZE_TEST)
        self.channels = config.INPUT.FORMAT
        settings = {k: v for k, v in config.MODEL.items() if k not in ("WEIGHTS", "DEVICE")}
        sizes = short_side, config.INPUT.MAX_SIZE_TEST
        self.fingerprint = fingerprint("detectron2", model, settings, self.channels, sizes, select)
        self.predictor = _first_stage(model.roi_heads.box_predictor)
        self.width = self.predictor.cls_score.in_features
        self.model, self.select = model.eval().to(device), select

    def __call__(self, pictures: Sequence[Image]) -> list[Detections]:
        return by_size(self._detect, pictures)

    @torch.inference_mode()
    def _detect(self, pictures: Sequence[Image]) -> list[Detections]:
        images = self.model.preprocess_image([{"image": self._pixels(p)} for p in pictures])
        maps = self.model.backbone(images.tensor)
        proposals, _ = self.model.proposal_generator(images, maps, None)
        pooled = self._pool(maps, [each.proposal_boxes for each in proposals])
        found = []
        for each, features in zip(proposals, pooled.split([*map(len, proposals)]), strict=True):
            boxes, (height, width) = each.proposal_boxes.tensor, each.image_size
            scores = self.predictor(features)[0].softmax(dim=-1)[:, :-1]  # the background is last
            kept = self.select(bottom_up_confidence(boxes, scores))
            scale = boxes.new_tensor([width, height, width, height])
            found.append(Detections(features[kept], boxes[kept] / scale))
        return found

    def _pixels(self, picture: Image) -> Tensor:
        pixels = convert_PIL_to_numpy(picture, self.channels)
        resized = self.resize.get_transform(pixels).apply_image(pixels)
        return torch.from_numpy(resized.astype(np.float32)).permute(2, 0, 1)

    def _pool(self, maps: dict[str, Tensor], boxes: list[Any]) -> Tensor:
        """What the box predictor reads, (proposals, D): C4's mean of res5, or FPN's last layer."""
        heads = self.model.roi_heads
        if isinstance(heads, Res5ROIHeads):
            with native_roi_align():
                aligned = heads.pooler([maps[f] for f in heads.in_features], boxes)
            return heads.res5(aligned).mean((2, 3))
        with native_roi_align():
            aligned = heads.box_pooler([maps[f] for f in heads.box_in_features], boxes)
        return _first_stage(heads.box_head)(aligned).flatten(1)


def _first_stage(part: Any) -> Any:
    """A cascade's first stage, which is the only one that sees the proposals themselves."""
    return part[0] if isinstance(part, nn.ModuleList) else part


def _zoo_name(name: str) -> str:
    return name if name.endswith((".yaml", ".py")) else f"{name}.yaml"


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        with readable(path):
            if path.suffix == ".pkl":
                content = read_pickle(path)
            elif path.suffix == ".safetensors":
                content = load_file(path)
            else:
                content = torch.load(path, "cpu", weights_only=True)
        named = content.get("model", content).items()
    except (pickle.UnpicklingError, RuntimeError, SafetensorError, AttributeError, KeyError):
        raise InputError(
            f"{path} is truncated, or holds more than weights. Copy it again, or save the model's "
            "state_dict alone."
        ) from None
    return {k: torch.as_tensor(v) for k, v in named if isinstance(v, np.ndarray | Tensor)}
